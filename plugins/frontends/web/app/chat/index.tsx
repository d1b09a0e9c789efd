// The conversation: its messages, the dock and the composer.

import type { VNode } from "preact";

import type { Session } from "../state/session.ts";
import { Composer } from "./composer.tsx";
import { Dock } from "./dock.tsx";
import { Messages } from "./messages.tsx";
import { Welcome } from "./welcome.tsx";

export function Chat({ session }: { session: Session }): VNode {
  const { items, events, turn, parent } = session.log;
  const isEmpty = !session.exists.value || (events.length > 0 && items.length === 0 && !turn);
  return (
    <section class="chat">
      {isEmpty ? <Welcome session={session} /> : <Messages session={session} />}
      <div class="column bottom">
        <Dock session={session} />
        {!parent && <Composer session={session} />}
      </div>
    </section>
  );
}
