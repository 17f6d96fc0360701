import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { gzip } from "pako";
import { build, defineConfig, type Plugin } from "vite";

const built = join(import.meta.dirname, "dist");
const embedded = join(import.meta.dirname, "../server/assets/playground");
const server = { target: process.env.ALLOT_URL ?? "http://127.0.0.1:4000", ws: true };

/** The tracker is a classic script, with nothing in common with the page. */
const tracker: Plugin = {
  name: "tracker",
  async generateBundle() {
    const input = join(import.meta.dirname, "../web-tracker/tracker.ts");
    const rolldownOptions = { input, output: { format: "iife" as const } };
    const made = await build({
      configFile: false,
      logLevel: "warn",
      build: { write: false, rolldownOptions },
    });
    if (!("output" in made)) throw new Error("The tracker was not built.");
    this.emitFile({ type: "asset", fileName: "t.js", source: made.output[0].code });
  },
};

/** Node's zlib gives different bytes on different processors, and CI compares bytes: hence pako. */
const embed: Plugin = {
  name: "embed",
  async writeBundle() {
    await rm(embedded, { recursive: true, force: true });
    const entries = await readdir(built, { recursive: true, withFileTypes: true });
    for (const entry of entries.filter((entry) => entry.isFile())) {
      const source = join(entry.parentPath, entry.name);
      const target = join(embedded, `${relative(built, source)}.gz`);
      await mkdir(dirname(target), { recursive: true });
      await writeFile(target, gzip(await readFile(source), { level: 9 }));
    }
  },
};

// Names hold no hash and libraries have their own files, so a change here rewrites a few kilobytes.
const names = {
  entryFileNames: "assets/[name].js",
  chunkFileNames: "assets/[name].js",
  assetFileNames: "assets/[name][extname]",
};

export default defineConfig({
  base: "./",
  plugins: [tracker, embed],
  server: { proxy: { "/graphql": server, "/collections": server, "/dev": server } },
  css: {
    postcss: {
      plugins: [
        {
          // GraphiQL inlines 500 KB of typefaces. The system's do as well, and Monaco brings its icons.
          postcssPlugin: "system-fonts",
          AtRule: {
            "font-face": (rule) => {
              if (rule.toString().includes("url(data:")) rule.remove();
            },
          },
        },
      ],
    },
  },
  worker: { format: "es", rolldownOptions: { output: { ...names, codeSplitting: false } } },
  build: {
    license: { fileName: "licenses.txt" },
    chunkSizeWarningLimit: 5000,
    reportCompressedSize: false,
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      output: {
        ...names,
        codeSplitting: {
          groups: [
            { name: "shared", test: /node_modules|preload-helper/, tags: ["$initial"] },
            { name: "charts", test: /node_modules\/uplot/ },
            { name: "forms", test: /node_modules\/(react-hook-form|dequal)/ },
            { name: "grid", test: /node_modules\/(react-data-grid|downshift|use-debounce)/ },
            { name: "prettier", test: /node_modules\/prettier/ },
            { name: "monaco", test: /node_modules\/monaco-editor/ },
            { name: "graphiql", test: /node_modules\/(?!lucide-react|@tanstack|monaco-graphql)/ },
          ],
        },
      },
    },
  },
});
