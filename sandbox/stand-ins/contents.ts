/** The data on each disk and snapshot, by id, so that a test can tell which data a restore brought back. */
export class Contents {
  readonly #byId = new Map<string, string>();

  /**
   * Returns the data on a fake disk or snapshot. A disk that has never been written to returns text that contains its
   * own id, so that no two disks start with the same data.
   */
  read(id: string): string {
    return this.#byId.get(id) ?? `the first data of ${id}`;
  }

  write(id: string, data: string): void {
    this.#byId.set(id, data);
  }

  copy(from: string, to: string): void {
    this.write(to, this.read(from));
  }

  clear(): void {
    this.#byId.clear();
  }
}
