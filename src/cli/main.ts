#!/usr/bin/env node
import { EXIT } from './exit.ts';
import { buildProgram } from './program.ts';

// Output that cannot be written must not end the process, which may have calls in flight.
let unwritten: Error | undefined;
process.stderr.on('error', () => {});
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // A reader that has seen enough, such as `head`, is no fault.
  if (error.code !== 'EPIPE') unwritten ??= new Error(`Standard output could not be written: ${error.message}`);
});

try {
  await buildProgram().parseAsync();
  await flushed(process.stdout);
  if (unwritten) throw unwritten;
} catch (error) {
  (await import('./print/error.ts')).printError(error);
  process.exitCode = EXIT.error;
}

// Users' tools may hold pools and timers, so the process would not end by itself.
await Promise.all([process.stdout, process.stderr].map(flushed));
process.exit();

/** A stream reports a failed write a moment after it has called back. */
function flushed(stream: NodeJS.WriteStream): Promise<void> {
  return new Promise((done) => stream.write('', () => setImmediate(done)));
}
