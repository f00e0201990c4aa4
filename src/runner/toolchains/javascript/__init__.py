"""JavaScript and TypeScript. The programs under scripts/ run inside the sandbox, on Node.js 14 or later."""
