import { readlink } from "node:fs/promises";
import { dirname, isAbsolute, join, resolve } from "node:path";

/** Linux follows no more in one path. */
const MAX_LINKS = 40;

/**
 * The absolute path with every symlink resolved, even if its tail does not exist yet or a link
 * dangles. The sidecar cannot see symlinks, so use this in a before-hook.
 */
export async function realPath(path: string, cwd: string = process.cwd()): Promise<string> {
  // Not normalised first: `link/..` is the parent of the link's target.
  const parts = (isAbsolute(path) ? path : `${resolve(cwd)}/${path}`).split("/");
  let real = "/";
  let links = 0;
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    real = join(real, part);
    const target = await linkTarget(real);
    if (target === undefined) continue;
    if (++links > MAX_LINKS) throw new Error(`too many levels of symbolic links in ${path}`);
    real = isAbsolute(target) ? "/" : dirname(real);
    parts.unshift(...target.split("/"));
  }
  return real;
}

async function linkTarget(path: string): Promise<string | undefined> {
  try {
    return await readlink(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "EINVAL" || code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
}
