/** The text of docs/commands.md, from the built package's command table. */
export async function commandReference() {
  const { Keyspace } = await import('tidegate');
  const lines = [
    '# Keyspace commands',
    '',
    'Each is a method in lower case, and can be given to `call`. `npm run lint -- --fix` writes this',
    'page from the command table.',
  ];
  let section = '';
  for (const { group, name, syntax, summary } of Keyspace.commands()) {
    if (group !== section)
      lines.push('', `## ${group}`, '', '| Command | What it does |', '| --- | --- |');
    section = group;
    const usage = `${name.toUpperCase()} ${syntax}`.trim().replaceAll('|', '\\|');
    lines.push(`| \`${usage}\` | ${summary} |`);
  }
  return `${lines.join('\n')}\n`;
}
