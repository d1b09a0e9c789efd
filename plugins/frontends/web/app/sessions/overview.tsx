import type { VNode } from "preact";

export function Overview(): VNode {
  return <div class="page"></div>;
}
