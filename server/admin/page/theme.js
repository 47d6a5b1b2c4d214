// Light or dark: follows the system until the user chooses.
import { h } from './dom.js';
import { loadSetting, saveSetting } from './storage.js';
import { icon } from './widgets.js';

export function applyTheme() {
  document.documentElement.style.colorScheme = loadSetting('theme');
}

function toggle() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const other = (loadSetting('theme') || system) === 'dark' ? 'light' : 'dark';
  saveSetting('theme', other === system ? '' : other);
  applyTheme();
}

export function themeButton() {
  const label = 'Switch between light and dark';
  const attributes = { class: 'plain', 'aria-label': label, title: label, onclick: toggle };
  return h('button', attributes, icon('theme'));
}
