import { isRecord } from "../util/documents.ts";
import type { FieldPath } from "./lines.ts";
import type { Written } from "./manifests.ts";

/** A PVC, or a template from which PVCs are made. */
export interface ClaimTemplate {
  at: FieldPath;
  body: Record<string, unknown>;
}

/**
 * The kinds that are not searched for PVC templates. A PV never has one. ConfigMaps, Secrets and CRDs hold free text or
 * schemas, which can look like a PVC template but create no PVC.
 */
const HAS_NO_CLAIMS = ["PersistentVolume", "ConfigMap", "Secret", "CustomResourceDefinition"];

export function claimsIn({ kind, body }: Written): ClaimTemplate[] {
  if (kind === "PersistentVolumeClaim") return [{ at: [], body }];
  const found: ClaimTemplate[] = [];
  const at: (string | number)[] = ["spec"];
  const visit = (node: unknown, isTemplate: boolean): void => {
    if (typeof node !== "object" || node === null) return;
    if (isTemplate && isRecord(node)) return void found.push({ at: [...at], body: node });
    for (const [key, child] of Object.entries(node)) {
      if (typeof child !== "object" || key === "containers") continue;
      at.push(key);
      visit(child, isTemplate || /^volumeClaimTemplates?$/.test(key));
      at.pop();
    }
  };
  if (!HAS_NO_CLAIMS.includes(kind)) visit(body.spec, false);
  return found;
}
