// Run as a process of its own: measures one contender on one row, and prints the figure.
import process from 'node:process';
import type { Row } from './row.ts';

const [suite, index, contender] = process.argv.slice(2);
const { rows }: { rows: Row[] } = await import(`../suites/${suite}.ts`);
console.log(`${await rows[Number(index)].measure(contender)}`);
process.exit(0);
