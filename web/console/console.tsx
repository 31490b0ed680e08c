import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { KeyTable } from './key-table.js';
import { LESSONS } from './lessons.js';
import { commandLines } from './parse.js';
import { Prompt } from './prompt.js';
import { Sandbox } from './sandbox.js';
import { Shell } from './shell.js';

const MAX_ENTRIES = 300;

export function Console() {
  const [{ sandbox, shell }, setParts] = useState(() => ({
    sandbox: new Sandbox(),
    shell: new Shell(),
  }));
  const [entries, setEntries] = useState<{ line: string; output: string }[]>([]);
  const [history, setHistory] = useState<string[]>([]);
  const screen = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => screen.current?.scrollTo(0, screen.current.scrollHeight), [entries]);

  function act(change: () => void, nextShell = shell) {
    change();
    sandbox.save();
    setParts({ sandbox, shell: nextShell });
  }

  function run(block: string) {
    const lines = commandLines(block);
    const next = [...entries];
    act(() => {
      for (const line of lines) {
        if (line.toLowerCase() === 'clear') next.length = 0;
        else next.push({ line, output: shell.run(sandbox.redis, line) });
      }
    });
    setEntries(next.slice(-MAX_ENTRIES));
    setHistory([...history, ...lines].slice(-MAX_ENTRIES));
  }

  function reset() {
    act(() => sandbox.reset(), new Shell());
    setEntries([]);
  }

  return (
    <div class="stack">
      <div class="row">
        <span class="label">Lessons</span>
        {Object.entries(LESSONS).map(([title, block]) => (
          <button type="button" key={title} onClick={() => run(block)}>
            {title}
          </button>
        ))}
        <button type="button" class="apart" onClick={reset}>
          Reset
        </button>
      </div>
      {sandbox.trouble && (
        <p class="notice" role="alert">
          {sandbox.trouble}
        </p>
      )}
      <div class="columns wide-first">
        <div class="terminal">
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must reach it */}
          <div role="log" aria-label="Console output" tabIndex={0} ref={screen}>
            {entries.map(({ line, output }, index) => (
              <pre key={index}>
                <kbd>&gt; {line}</kbd>
                {'\n'}
                <samp class={output.startsWith('(error)') ? 'error' : ''}>{output}</samp>
              </pre>
            ))}
          </div>
          <Prompt history={history} onRun={run} />
        </div>
        <KeyTable sandbox={sandbox} act={act} />
      </div>
    </div>
  );
}
