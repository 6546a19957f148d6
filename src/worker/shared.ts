import type { Claude } from '../model/claude.ts';
import type { Notices } from '../store/redis/notices.ts';
import type { Store } from '../store/store.ts';
import type { Holds } from './asking/holds.ts';
import type { Pacer } from './asking/pacing.ts';
import type { Warmer } from './asking/warmer.ts';
import type { Meter } from './chores/meter.ts';
import type { WorkerSettings } from './options.ts';
import type { Interrupts } from './step/interrupts.ts';
import type { Memory } from './step/memory.ts';
import type { ToolGates } from './step/tool-gates.ts';

/** What the agents of one worker have in common. */
export interface Shared {
  readonly id: string;
  readonly settings: WorkerSettings;
  readonly store: Store;
  readonly notices: Notices;
  readonly model: Claude;
  readonly holds: Holds;
  readonly memory: Memory;
  readonly meter: Meter;
  readonly pacer: Pacer;
  readonly warmer: Warmer;
  readonly gates: ToolGates;
  readonly interrupts: Interrupts;
  /** The fleet's, as of the last heartbeat. */
  dailyUsd?: number;
  /** A step that may have killed other workers is running here. */
  hasSuspect: boolean;
  /** The claims that are inside a `keyed` or `once` call, whose outcome only this worker can learn. */
  readonly writing: Set<string>;
}
