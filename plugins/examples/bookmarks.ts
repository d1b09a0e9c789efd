// A tool with a card of its own, and a panel beside the web page's chat. Both are Markdown.
// The bookmarks are events in the session's log, so they survive a restart.
import { Fold, type Plugin, s } from "dshd";

interface Mark {
  place: string;
  why: string;
}

const marks = new Fold<Mark[]>([], {
  "bookmarks/added": (all, mark: Mark) => [...all, mark],
  "bookmarks/cleared": () => [],
});

export default function (plugin: Plugin): void {
  plugin.inject("sessions");

  plugin.tool({
    name: "bookmark",
    description: "Note a place in the code for the user to look at later.",
    input: { place: s.string(), why: s.string() },
    run: async (data, cx) => {
      const { session } = await cx.scopeData();
      await cx.call("sessions.append", { session, events: [{ type: "bookmarks/added", data }] });
      return "Noted.";
    },
  });

  plugin.contribute("cards", "bookmark", {}, (call) => {
    const { place, why } = call.arguments as Mark;
    return { markdown: `**Bookmarked** \`${place}\`: ${why}` };
  });

  plugin.contribute("panels", "bookmarks", { title: "Bookmarks" }, async ({ session, button }, cx) => {
    if (button === "Clear") {
      await cx.call("sessions.append", { session, events: [{ type: "bookmarks/cleared", data: {} }] });
    }
    const lines = (await marks.of(cx, session)).map(({ place, why }) => `- \`${place}\`: ${why}`);
    return lines.length ? { markdown: lines.join("\n"), buttons: ["Clear"] } : { markdown: "None yet." };
  });
}
