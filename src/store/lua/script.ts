import { withLargeTexts } from '../redis/large-texts.ts';
import { bareScript, type Declaration, type Declared, type Script } from './call.ts';

/**
 * Declares the script in `<name>.lua`, and gives the function that runs it. A script that fails is not rolled back, so
 * each checks first and writes last. Each is safe to send twice, as a connection that drops makes it be.
 */
export function script<const Args extends Declared = Record<never, never>, Reply = void>(
  name: string,
  declaration: Declaration<Args, Reply> = {},
): Script<Args, Reply> {
  return withLargeTexts(bareScript(name, declaration), declaration);
}
