import { excerpt } from "../util/text.ts";
import type { Backing, Named, Resource } from "./inventory.ts";

export const path = ({ namespace, name }: Named): string => (namespace ? `${namespace}/${name}` : name);

export function splitPath(text: string): Named {
  const slash = text.indexOf("/");
  return { namespace: text.slice(0, Math.max(slash, 0)), name: text.slice(slash + 1) };
}

export const markText = (key: string, value: string): string => excerpt(value ? `${key}=${value}` : key, 200);

/** Returns the last segment of a disk or snapshot id that is a path. An id with no slash is returned unchanged. */
export const shortName = (id: string): string => id.slice(id.lastIndexOf("/") + 1);

export const resourceName = ({ plural, group }: Resource): string => (group ? `${plural}.${group}` : plural);

export const describeBacking = (backing: Backing): string => excerpt(describe(backing), 500);

function describe(backing: Backing): string {
  switch (backing.type) {
    case "disk":
      return `disk ${shortName(backing.id)}`;
    case "node-path":
      return `${backing.path} on ${backing.node ? `node ${backing.node}` : "whichever node ran its pod"}`;
    case "nfs":
      return `NFS export ${backing.server}:${backing.path}`;
    case "csi":
      return `${backing.handle} (driver ${backing.driver})`;
    case "other":
      return "the storage that the PV's spec names";
  }
}

export const isClaimPath = (text: string): boolean =>
  /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(text);

export const kindKey = ({ kind, group }: Pick<Resource, "kind" | "group">): string =>
  group ? `${kind}.${group}` : kind;

const SHORT_KINDS: Record<string, string> = {
  pv: "persistentvolume",
  pvc: "persistentvolumeclaim",
  po: "pod",
  ns: "namespace",
  cm: "configmap",
  svc: "service",
  sts: "statefulset",
  deploy: "deployment",
  ds: "daemonset",
  rs: "replicaset",
  cj: "cronjob",
  crd: "customresourcedefinition",
  app: "application",
  appset: "applicationset",
  hr: "helmrelease",
  ks: "kustomization",
  chi: "clickhouseinstallation",
  sc: "storageclass",
};

/**
 * Whether text that a user typed names the given Kubernetes kind, in any form that kubectl accepts, such as
 * `StatefulSet`, `statefulsets.apps` or `sts`.
 */
export function isKindCalled({ kind, group, plural }: Resource, text: string): boolean {
  const [name = "", ...domain] = text.toLowerCase().split(".");
  const isNamed = [kind.toLowerCase(), plural].some((it) => it === name || it === SHORT_KINDS[name]);
  return isNamed && (domain.length === 0 || domain.join(".") === group);
}
