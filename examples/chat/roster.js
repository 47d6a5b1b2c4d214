// Who is online, from Gyre's events. They may come twice or late, so versions decide.

/** @typedef {{ names: string[], version: number, next_cursor?: string }} Page */

export class Roster {
  /** @type {Map<string, { online: boolean, version: number }>} */
  #known = new Map();
  /** Anyone else was offline at this version. */
  #floor = 0;

  get names() {
    return [...this.#known].filter(([, { online }]) => online).map(([name]) => name).sort();
  }

  /**
   * @param {string} name
   * @param {boolean} online
   * @param {number} version
   */
  set(name, online, version) {
    if (version > (this.#known.get(name)?.version ?? this.#floor)) {
      this.#known.set(name, { online, version });
    }
  }

  /**
   * Puts it right after events were lost. Others may go on coming meanwhile.
   * @param {(cursor?: string) => Promise<Page>} readPage
   */
  async resynchronise(readPage) {
    const listed = new Set();
    /** @type {Page | undefined} */
    let page;
    do {
      page = await readPage(page?.next_cursor);
      for (const name of page.names) {
        listed.add(name);
        this.set(name, true, page.version);
      }
    } while (page.next_cursor);

    this.#floor = Math.max(this.#floor, page.version);
    for (const [name, { version }] of this.#known) {
      if (!listed.has(name) && version <= page.version) this.#known.delete(name);
    }
  }
}
