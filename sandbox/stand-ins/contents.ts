/** The data on each disk and snapshot, by id, so that a test can tell which data a restore brought back. */
export class Contents {
  readonly #byId = new Map<string, string>();

  /** A disk that nothing has written to holds its own id, so no two start alike. */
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
