import js from '@eslint/js';
import globals from 'globals';

const pages = ['examples/*/public/**', 'server/admin/page/**'];

export default [
  { ignores: ['build*/'] },
  js.configs.recommended,
  {
    // The language of Node 18.
    languageOptions: { ecmaVersion: 2022 },
    rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
  { ignores: pages, languageOptions: { globals: globals.nodeBuiltin } },
  { files: pages, languageOptions: { globals: globals.browser } },
];
