// Small questions that tests of several subjects ask of a server or a client.

export const statusOf = async (server, path) => (await server.request('GET', path)).status;

/** The error code of an API call, or undefined if it succeeds. */
export const errorOf = async (server, method, params) =>
  (await server.api(method, params)).error?.code;

/** The log's latest entry about the limits that the server has worked out for itself. */
export const limitsOf = (server) => server.log.findLast(({ message }) => message === 'limits');

/** The ids of the replies that a client has received since its connect, in order of arrival. */
export const answered = (client) => client.received.slice(1).flatMap(({ id }) => id ?? []);
