export interface Finding {
  check: string;
  /** `skipped` is for a check that needs something that is missing. */
  level: 'ok' | 'warning' | 'fault' | 'skipped';
  /** For a warning or a fault, it says what to do. */
  message: string;
}

const at =
  (level: Finding['level']) =>
  (check: string, message: string): Finding => ({ check, level, message });

export const [ok, warning, fault, skipped] = [at('ok'), at('warning'), at('fault'), at('skipped')];

/** Whatever a check throws is its finding, so that the others still run. */
export async function attempt(check: string, look: () => Finding[] | Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await look();
  } catch (error) {
    return [fault(check, (error as Error).message)];
  }
}
