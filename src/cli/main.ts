#!/usr/bin/env node
import { EXIT } from './exit.ts';
import { buildProgram } from './program.ts';

// A reader that has seen enough, such as `head`, is no fault.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await buildProgram().parseAsync();
} catch (error) {
  (await import('./print/error.ts')).printError(error);
  process.exitCode = EXIT.error;
}

// Users' tools may hold pools and timers, so the process would not end by itself.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
