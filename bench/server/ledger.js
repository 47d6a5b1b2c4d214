// What was published, and the proof that each subscriber got just that: once, whole and in order.

/**
 * @typedef {{ channel: string, serial: number, text: string }} Payload
 * @typedef {{ data: Payload, offset?: number }} Publication
 */

const TEXT =
  'The ferry to the northern islands leaves from pier four at a quarter past nine. Passengers ' +
  'with vehicles should be at the terminal half an hour before, and have their tickets ready.';

export class Ledger {
  /** Deliveries that are due and have not arrived. */
  outstanding = 0;
  delivered = 0;
  /** @type {Map<string, { published: number, readers: number }>} */
  #channels = new Map();

  /**
   * The next payload of `channel`, about 230 bytes of JSON, now due to each of its readers.
   * @param {string} channel
   * @returns {Payload}
   */
  issue(channel) {
    const account = this.#account(channel);
    this.outstanding += account.readers;
    return { channel, serial: ++account.published, text: TEXT };
  }

  /**
   * Opens a reader, to which all that is issued for `channel` from now on is due.
   * @param {string} channel
   */
  open(channel) {
    const account = this.#account(channel);
    ++account.readers;
    return { channel, serial: account.published };
  }

  /** @param {Reader} reader */
  close({ channel, serial }) {
    const account = this.#account(channel);
    if (serial !== account.published) {
      throw new Error(`${channel}: a subscriber left at ${serial} of ${account.published}`);
    }
    if (--account.readers === 0) this.#channels.delete(channel);
  }

  /**
   * Throws unless `publication` is the very next one for `reader`.
   * @param {Reader} reader
   * @param {Publication} publication
   */
  receive(reader, { data, offset }) {
    const { channel } = reader;
    const due = reader.serial + 1;
    if (data.channel !== channel || data.text !== TEXT || (offset ?? data.serial) !== data.serial) {
      throw new Error(`${channel}: a wrong publication: ${JSON.stringify({ data, offset })}`);
    }
    if (data.serial !== due) {
      const fault = data.serial < due ? 'repeated' : 'lost or out of order';
      throw new Error(`${channel}: ${fault}: ${data.serial} arrived where ${due} was due`);
    }
    reader.serial = due;
    --this.outstanding;
    ++this.delivered;
  }

  /** @param {string} channel */
  #account(channel) {
    let account = this.#channels.get(channel);
    if (!account) this.#channels.set(channel, (account = { published: 0, readers: 0 }));
    return account;
  }
}

/** @typedef {ReturnType<Ledger['open']>} Reader */
