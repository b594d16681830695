import path from "node:path";
export const base = path.basename("/a/b.txt");
export function twice(n) {
  return 2 * n;
}
const hidden = 7;
export { hidden as seven };
export default class Shape {}
