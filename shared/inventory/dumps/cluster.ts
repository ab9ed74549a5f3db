import { KINDS } from "../../kubernetes/objects/kinds.ts";
import type { Cluster } from "../../model/inventory.ts";
import { badFile, readDocuments } from "../../util/documents.ts";
import { Dump } from "./dump.ts";
import { addFolder, type FileCounts, isFolder } from "./folder.ts";

/**
 * Reads one cluster's inventory from saved kubectl output, in any number of files and folders. `onFolder` is called
 * after each folder is read.
 */
export async function readClusterFiles(
  name: string,
  files: readonly string[],
  kinds = KINDS,
  onFolder?: (folder: string, counts: FileCounts) => void,
  withGraph = false,
): Promise<Cluster> {
  const dump = new Dump(name, kinds, withGraph);
  for (const file of files) {
    if (file !== "-" && (await isFolder(file))) {
      const counts = await addFolder(dump, file);
      onFolder?.(file, counts);
      continue;
    }
    const documents = await readDocuments(file);
    if (documents.length === 0) throw badFile(file, "it is empty. Did the command that made it fail?");
    dump.add(file, documents);
  }
  return dump.finish();
}
