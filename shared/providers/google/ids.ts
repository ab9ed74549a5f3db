import type { ParsedId } from "../../model/cloud-rules.ts";
import type { DiskBacking } from "../../model/inventory.ts";
import { shortName } from "../../model/names.ts";

/** `us-central1-a` and `us-central1` both give `us-central1`. */
export const regionOfGoogleZone = (zone: string | undefined): string | undefined =>
  zone?.match(/^[a-z]+-[a-z]+\d+/)?.[0];

const PATH =
  /(?:^|\/)(projects\/[^/]+\/(?:(?:zones|regions)\/[^/]+|global)\/(?:disks|snapshots|images|instances)\/[^/]+)\/?$/;

/** A URL or a handle, as its path from `projects/` on. */
export const idIn = (text: string | undefined): string | undefined => text?.trim().match(PATH)?.[1];

export function locationIn(id: string): string | undefined {
  const location = id.match(/^projects\/[^/]+/)?.[0];
  return location && !/\/(UNSPECIFIED|\d+)$/.test(location) ? location : undefined;
}

/** A handle may say `UNSPECIFIED` for its project or zone, or give a project's number, which could be any project. */
const isVague = (id: string): boolean => /^projects\/(UNSPECIFIED|\d+)\/|\/(UNSPECIFIED|multi-zone)\/disks\//.test(id);

export const parseId = (id: string): ParsedId => ({
  location: locationIn(id),
  isVague: isVague(id),
  isInLocationOfCluster: id.includes("/UNSPECIFIED/"),
  namesSeveralDisks: id.includes("/multi-zone/"),
  isNeverListed: id.includes("/images/"),
});

/** A disk's project, region and zone. Each is undefined where the handle could mean any. */
function placeOf({ id, zone }: DiskBacking): (string | undefined)[] {
  const [, project, , given] = id.split("/");
  const zoneOrRegion = given === "UNSPECIFIED" ? zone : given;
  // `a__b` is an in-tree PV's name for the zones of a regional disk.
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
