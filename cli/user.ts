import { hostname, userInfo } from "node:os";

/**
 * Returns user@host, to record who ran an action or made a link. In a container, the user may have no name, so the uid
 * is used instead.
 */
export function identifyUser(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    return `user ${process.getuid?.()}@${hostname()}`;
  }
}
