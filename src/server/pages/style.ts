import { createHash } from 'node:crypto';

export const STYLE = /* css */ `
:root {
  color-scheme: light dark;
  --page: #f4f6f8; --card: #fff; --line: #d5dbe1; --text: #18212b; --quiet: #586574;
  --accent: #0f766e; --on-accent: #fff; --alert: #b42318;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #10151b; --card: #1a212a; --line: #343f4c; --text: #e8edf2; --quiet: #9ba8b7;
    --accent: #4fd1c0; --on-accent: #06231f; --alert: #ff9d94;
  }
}
* { box-sizing: border-box; margin: 0; }
body {
  display: grid; grid-template-columns: minmax(0, 24rem); place-content: center; gap: 1.25rem;
  min-height: 100vh; padding: 1rem 1rem 12vh;
  background: var(--page); color: var(--text); font: 1rem/1.5 system-ui, sans-serif;
}
header { display: flex; align-items: center; justify-content: center; gap: .5rem; font-size: 1.25rem; font-weight: 650; }
header svg { width: 1.5rem; fill: none; stroke: var(--accent); stroke-width: 3; stroke-linecap: round; stroke-linejoin: round; }
main { display: grid; gap: 1.25rem; padding: 2rem; border: 1px solid var(--line); border-radius: .75rem; background: var(--card); }
h1 { font-size: 1.375rem; line-height: 1.2; }
p { color: var(--quiet); font-size: .875rem; overflow-wrap: anywhere; }
p[role=alert] { color: var(--alert); }
a { color: var(--accent); }
code { font: .8125rem ui-monospace, monospace; }
form { display: grid; gap: .5rem; }
label { font-size: .875rem; font-weight: 600; }
input, button { width: 100%; padding: .625rem .75rem; border-radius: .5rem; font: inherit; }
input { border: 1px solid var(--line); background: var(--page); color: inherit; }
button { margin-top: .5rem; border: 0; background: var(--accent); color: var(--on-accent); font-weight: 600; cursor: pointer; }
button:hover { filter: brightness(1.1); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
`;

/** How a content security policy allows this style sheet and no other. */
export const STYLE_SOURCE = `'sha256-${createHash('sha256').update(STYLE).digest('base64')}'`;
