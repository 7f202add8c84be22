// The modules that make the page, one on each line.

/** Each exports `tab`, a Tab of tabs.js. The first opens first. */
export const tabModules = [
  './overview_tab.js',
  './node_tab.js',
  './values_tab.js',
  './plan.js',
  './compare_tab.js',
  './id_tables_tab.js',
];

/** Each exports `setUp()`, which is called once the store is filled. */
export const partModules = [
  './source_bar.js',
  './open_address.js',
  './join.js',
  './tree.js',
  './tree_tools.js',
  './job.js',
  './intents.js',
  './rule_list.js',
  './recipes.js',
  './tasks.js',
  './pulse.js',
];
