import { render } from 'preact';
import { Keyspace } from 'tidegate';

const main = document.querySelector('main') as HTMLElement;

function canRunWasm(): boolean {
  try {
    new Keyspace().dispose();
    return true;
  } catch {
    return false;
  }
}

if (canRunWasm()) {
  // Loaded only now, as the route handlers start the Wasm when they are imported.
  const { App } = await import('./app.js');
  render(<App />, main);
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
} else {
  render(
    <p class="notice" role="alert">
      This browser cannot run the WebAssembly that the page needs. Try a current Chrome, Firefox or
      Safari, with WebAssembly turned on.
    </p>,
    main,
  );
}
