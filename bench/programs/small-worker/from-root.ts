export { createLimiter } from 'tidegate';
export { default } from './index.js';
