import { test } from 'node:test';
import { runTimeline, timelines } from '../support/timelines.js';

for (const title of Object.keys(timelines)) test(title, () => runTimeline(title));
