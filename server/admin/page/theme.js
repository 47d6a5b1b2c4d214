// Light or dark: the system's choice, until the visitor makes another.
import { h } from './dom.js';
import { recall, remember } from './storage.js';
import { icon } from './widgets.js';

export function applyTheme() {
  document.documentElement.style.colorScheme = recall('theme');
}

function toggle() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const other = (recall('theme') || system) === 'dark' ? 'light' : 'dark';
  remember('theme', other === system ? '' : other);
  applyTheme();
}

export function themeButton() {
  const label = 'Switch between light and dark';
  const attributes = { class: 'plain', 'aria-label': label, title: label, onclick: toggle };
  return h('button', attributes, icon('theme'));
}
