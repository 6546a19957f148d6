import { getSystemErrorMap } from 'node:util';
import { StepherdError } from '../base/errors.ts';

/** For `catch`: says in words what the file system refused, and passes any other error on. */
export function explainFileError(subject: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (!error.syscall || error.errno === undefined) throw error;
    const cause = getSystemErrorMap().get(error.errno)?.[1] ?? error.code;
    throw new StepherdError(error.code === 'ENOENT' ? 'not_found' : 'invalid', `${subject}: ${cause}.`, {
      cause: error,
    });
  };
}
