import { check } from '../base/errors.ts';
import { Store } from '../store/store.ts';
import { Fleet } from './fleet.ts';
import { type ConnectOptions, connectSchema } from './options.ts';

/** A client of the fleet. It needs no agent's code and no API key. */
export async function connect(options: ConnectOptions = {}): Promise<Fleet> {
  return new Fleet(await Store.open(check(connectSchema, options, 'An option'), 'client'));
}
