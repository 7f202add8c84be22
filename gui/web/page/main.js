// Fills the store, and sets up what parts.js lists.
import { ask } from './api.js';
import { setUpMessages } from './messages.js';
import { partModules, tabModules } from './parts.js';
import { followAddress, within } from './place.js';
import { store } from './store.js';
import { setUpTabs } from './tabs.js';

const load = (/** @type {string[]} */ names) => Promise.all(names.map((name) => import(name)));

setUpMessages();
followAddress();
const [about, source, state, tabs, parts] =
  await Promise.all([ask('about'), ask('source'), ask('state'), load(tabModules), load(partModules)]);
Object.assign(store, { about, source, state });
store.place = within(store.place);
setUpTabs(tabs.map((module) => module.tab));
parts.forEach((module) => module.setUp());
document.querySelectorAll('[inert]').forEach((element) => element.removeAttribute('inert'));
