import type { Resource } from "../../model/inventory.ts";
import { resourceName } from "../../model/names.ts";
import { messageOf } from "../../util/errors.ts";
import { hasStatus } from "../../util/http.ts";
import { type Form, forReducer } from "../decode/encodings.ts";
import type { Kind } from "../objects/kinds.ts";
import type { Manifest } from "../objects/metadata.ts";
import type { KubernetesApi } from "./api.ts";

/**
 * How many Kubernetes list requests run at once. The number is high enough that the API server prepares one list while
 * pv-auditor parses another, and low enough not to burden a busy server.
 */
export const LISTS_AT_ONCE = 4;

/**
 * Lists all objects of one kind. An API group need not serve every kind at every version, so a custom kind is tried at
 * each of `versions` in turn.
 */
export async function listKind<Item>(
  api: KubernetesApi,
  kind: Resource & Pick<Kind, "version">,
  versions: readonly string[],
  keep: (object: Manifest) => Item | undefined,
  form?: Form,
): Promise<Item[]> {
  for (const version of kind.version ? [kind.version] : versions) {
    let seen = false;
    try {
      const apiVersion = kind.group ? `${kind.group}/${version}` : version;
      return await api.list(
        `/${kind.group ? "apis" : "api"}/${apiVersion}/${kind.plural}`,
        (object: Manifest) => {
          seen = true;
          return keep(object);
        },
        { form: form ?? forReducer(apiVersion, kind.kind) },
      );
    } catch (error) {
      if (kind.version || seen || !hasStatus(error, 404)) throw error;
    }
  }
  return [];
}

export const whyUnlisted = (kind: Resource, error: unknown): string =>
  hasStatus(error, 403)
    ? `listing ${resourceName(kind)} was forbidden; allow it, as infra/kubernetes/reader.yaml does`
    : `listing ${resourceName(kind)} failed (${messageOf(error)})`;
