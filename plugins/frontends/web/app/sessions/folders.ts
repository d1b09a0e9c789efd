/** A name for each folder: as few of its last parts as tell it from the others. */
export function folderNames(paths: Iterable<string>): Map<string, string> {
  const names = new Map<string, string>();
  let open = [...new Set(paths)].map((path) => ({ path, parts: path.split("/").filter(Boolean) }));
  for (let depth = 1; open.length > 0; depth++) {
    const uses = new Map<string, number>();
    const tail = (parts: string[]): string => parts.slice(-depth).join("/");
    for (const { parts } of open) uses.set(tail(parts), (uses.get(tail(parts)) ?? 0) + 1);
    open = open.filter(({ path, parts }) => {
      if (parts.length < depth) names.set(path, path);
      else if (uses.get(tail(parts)) === 1) names.set(path, tail(parts));
      return !names.has(path);
    });
  }
  return names;
}
