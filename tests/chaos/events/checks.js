// @ts-check
// What must hold of the events that a backend has accepted. Each check lists what does not.

/** @typedef {{ type: string, user?: string, channel?: string, client?: string, version?: number }} GyreEvent */

/**
 * @param {string} what
 * @param {string[]} picture
 * @param {string[]} truth
 */
export function differences(what, picture, truth) {
  return [
    ...picture.filter((name) => !truth.includes(name)).map((name) => `${name} is wrongly ${what}`),
    ...truth.filter((name) => !picture.includes(name)).map((name) => `${name} should be ${what}`),
  ];
}

/**
 * In the order of their versions, a user's or channel's events come and go in turn. So none was
 * lost or decided twice, even if a later one has hidden that.
 * @param {GyreEvent[]} events
 */
export function brokenTurns(events) {
  const present = new Set();
  const edges = events.filter(({ version }) => version !== undefined);
  edges.sort((a, b) => Number(a.version) - Number(b.version));
  return edges.flatMap(({ type, user, channel, version }) => {
    const subject = `${type.split('_')[0]} ${user ?? channel}`;
    const comes = type === 'user_online' || type === 'channel_occupied';
    const inTurn = comes !== present.has(subject);
    present[comes ? 'add' : 'delete'](subject);
    return inTurn ? [] : [`${type} ${user ?? channel} is out of turn at version ${version}`];
  });
}

/**
 * Each connection had one subscription, and has been told of as far as it has gone.
 * @param {GyreEvent[]} events
 * @param {{ id: string, ended: boolean }[]} connections
 */
export function untoldConnections(events, connections) {
  const told = new Map();
  for (const { client, type } of events) told.set(client, `${told.get(client) ?? ''} ${type}`);
  return connections.flatMap(({ id, ended }) => {
    const expected = ` connect subscribe${ended ? ' unsubscribe disconnect' : ''}`;
    return told.get(id) === expected ? [] : [`client ${id} has${told.get(id) ?? ' no events'}, not${expected}`];
  });
}
