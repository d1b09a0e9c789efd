import type { VNode } from "preact";

export function Spending(): VNode {
  return <div class="page"></div>;
}
