/** What a test makes of one result (authorization.md, "Tests"). The numbers keep the verdicts in their order. */

export const [FAIL, DOUBT, PASS] = [0, 1, 2] as const;
export type Verdict = typeof FAIL | typeof DOUBT | typeof PASS;

export const decided = (passes: boolean): Verdict => (passes ? PASS : FAIL);
export const opposite = (verdict: Verdict) => (PASS - verdict) as Verdict;
export const least = (verdicts: Verdict[]) => verdicts.reduce<Verdict>((a, b) => (a < b ? a : b), PASS);
export const greatest = (verdicts: Verdict[]) => verdicts.reduce<Verdict>((a, b) => (a > b ? a : b), FAIL);
