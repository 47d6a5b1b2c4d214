// The claims that grant access to channels.

/** An entry of `caps` that allows `allow` in the channels that match any of the wildcards. */
export const wildcards = (allow, ...channels) => ({ channels, match: 'wildcard', allow });

/** A tag filter that passes publications whose tag `key` is `val`. */
export const tagIs = (key, val) => ({ key, cmp: 'eq', val });
