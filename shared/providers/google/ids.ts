import type { ParsedId } from "../../model/cloud-rules.ts";
import type { DiskBacking } from "../../model/inventory.ts";
import { shortName } from "../../model/names.ts";

/** Returns the Google region for a zone or region name. Both `us-central1-a` and `us-central1` give `us-central1`. */
export const regionOfGoogleZone = (zone: string | undefined): string | undefined =>
  zone?.match(/^[a-z]+-[a-z]+\d+/)?.[0];

const PATH =
  /(?:^|\/)(projects\/[^/]+\/(?:(?:zones|regions)\/[^/]+|global)\/(?:disks|snapshots|images|instances)\/[^/]+)\/?$/;

/** Extracts a Google resource's id, which is the path starting at `projects/`, from a URL or a CSI handle. */
export const idIn = (text: string | undefined): string | undefined => text?.trim().match(PATH)?.[1];

export function locationIn(id: string): string | undefined {
  const location = id.match(/^projects\/[^/]+/)?.[0];
  return location && !/\/(UNSPECIFIED|\d+)$/.test(location) ? location : undefined;
}

/**
 * Whether a Google disk's id could match more than one disk. A CSI handle may have `UNSPECIFIED` as its project or
 * zone, or `multi-zone` as its zone. It may also give a project number, which pv-auditor cannot map to a project.
 */
const isVague = (id: string): boolean => /^projects\/(UNSPECIFIED|\d+)\/|\/(UNSPECIFIED|multi-zone)\/disks\//.test(id);

export const parseId = (id: string): ParsedId => ({
  location: locationIn(id),
  isVague: isVague(id),
  isInLocationOfCluster: id.includes("/UNSPECIFIED/"),
  namesSeveralDisks: id.includes("/multi-zone/"),
  isNeverListed: id.includes("/images/"),
});

/**
 * Returns a Google disk's project, region and zone. A part is undefined if the PV's volume handle does not specify it.
 */
function placeOf({ id, zone }: DiskBacking): (string | undefined)[] {
  const [, project, , given] = id.split("/");
  const zoneOrRegion = given === "UNSPECIFIED" ? zone : given;
  // An in-tree PV lists a regional disk's two zones as `zoneA__zoneB`. In that case the zone is treated as unknown.
  const ifExact = (part: string | undefined): string | undefined =>
    part && !/^(UNSPECIFIED|multi-zone|\d+)$|__/.test(part) ? part : undefined;
  const region = regionOfGoogleZone(zoneOrRegion);
  return [ifExact(project), region, zoneOrRegion === region ? undefined : ifExact(zoneOrRegion)];
}

export function couldMatch(a: DiskBacking, b: DiskBacking): boolean {
  const otherPlace = placeOf(b);
  return (
    shortName(a.id).toLowerCase() === shortName(b.id).toLowerCase() &&
    placeOf(a).every((part, at) => !part || !otherPlace[at] || part === otherPlace[at])
  );
}
