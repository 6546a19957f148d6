// Finds or downloads Redis before the tests start, so that no test spends its time on it.
import { findRedisProgram } from '../dist/local/index.js';

await findRedisProgram({ say: console.error }).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
