import { useState } from 'preact/hooks';
import { COMMANDS, usage } from './shell.js';

const MAX_INPUT_LENGTH = 100_000;

function hintFor(text: string): { hint: string; completion?: string } {
  const [word, ...rest] = text.trimStart().toLowerCase().split(/\s/);
  if (word === '') return { hint: 'Enter runs, Tab completes, ↑ recalls. Try HELP.' };
  const candidates = rest.length === 0 ? COMMANDS.filter(({ name }) => name.startsWith(word)) : [];
  const exact = COMMANDS.find(({ name }) => name === word);
  const names = candidates.map(({ name }) => name.toUpperCase()).sort();
  return {
    hint: exact ? `${usage(exact)} — ${exact.summary}` : names.join(' '),
    completion: names[0] && `${names[0]} `,
  };
}

/** The input line, with history and completion. It takes pasted blocks whole. */
export function Prompt({ history, onRun }: { history: string[]; onRun(block: string): void }) {
  const [text, setText] = useState('');
  const [stepsBack, setStepsBack] = useState(0);
  const isTooLong = text.length > MAX_INPUT_LENGTH;
  const { hint, completion } = isTooLong
    ? { hint: 'Too long: the most is 100,000 characters.' }
    : hintFor(text);
  const rows = text.split('\n').length;

  function submit(event: Event) {
    event.preventDefault();
    if (isTooLong) return;
    onRun(text);
    setText('');
    setStepsBack(0);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.shiftKey || event.isComposing) return;
    if (event.key === 'Enter') {
      submit(event);
    } else if (event.key === 'Tab' && completion) {
      // With nothing to complete, Tab moves on as usual.
      event.preventDefault();
      setText(completion);
    } else if ((event.key === 'ArrowUp' || event.key === 'ArrowDown') && rows === 1) {
      event.preventDefault();
      const steps = Math.min(
        Math.max(stepsBack + (event.key === 'ArrowUp' ? 1 : -1), 0),
        history.length,
      );
      setStepsBack(steps);
      setText(history[history.length - steps] ?? '');
    }
  }

  return (
    <form class="prompt" onSubmit={submit}>
      <span aria-hidden="true">&gt;</span>
      <textarea
        aria-label="Command"
        aria-describedby="hint"
        rows={Math.min(rows, 8)}
        value={text}
        spellcheck={false}
        autocapitalize="off"
        autocomplete="off"
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <button type="submit">Run</button>
      <p id="hint">{hint}</p>
    </form>
  );
}
