const PROMPT = /^\s*(?:(?:redis|valkey)(?:-cli)?\s*)?(?:[\w.-]+:\d+)?(?:\[\d+\])?(?:\(TX\))?>\s?/i;

/** The commands in a typed or pasted block. Where it has prompts, the other lines are replies. */
export function commandLines(block: string): string[] {
  const lines = block.split(/\r\n|[\r\n]/);
  const prompted = lines.filter((line) => PROMPT.test(line));
  return (prompted.length > 0 ? prompted : lines)
    .map((line) => line.replace(PROMPT, '').trim())
    .filter((line) => line !== '' && !line.startsWith('#'));
}

const encoder = new TextEncoder();
export const ESCAPES: Record<string, number> = { n: 10, r: 13, t: 9, b: 8, a: 7 };

function unescaped(text: string): number[] {
  return [...text.matchAll(/\\x([\da-fA-F]{2})|\\(.)|[^\\]+/gsu)].flatMap(([all, hex, letter]) =>
    hex ? Number.parseInt(hex, 16) : (ESCAPES[letter] ?? [...encoder.encode(letter ?? all)]),
  );
}

/** A bare start, then maybe one quoted part, which must end the word. */
const WORD = /([^\s"']*)(?:"((?:\\.|[^"\\])*)"|'((?:\\'|[^'])*)')?(?:\s+|$)/suy;

/** Splits a line as redis-cli does, and drops a comment. Throws on a line that cannot be split. */
export function splitWords(line: string): Uint8Array[] {
  const words: Uint8Array[] = [];
  for (WORD.lastIndex = 0; WORD.lastIndex < line.length; ) {
    const match = WORD.exec(line);
    if (!match)
      throw new Error('Invalid argument(s): a quote is not closed, or has no space after it');
    const [all, bare, doubled = '', single = ''] = match;
    // A lone # starts a comment, while #fff is a value.
    if (/^#+\s*$/.test(all)) break;
    if (/^[“”‘’]/.test(bare))
      throw new Error('Invalid argument(s): use straight quotes, not curly ones');
    words.push(
      Uint8Array.from([
        ...encoder.encode(bare + single.replaceAll("\\'", "'")),
        ...unescaped(doubled),
      ]),
    );
  }
  return words;
}
