import { readFileSync } from "node:fs";
import { loadModel } from "./model.mjs";

const digits = await loadModel(readFileSync(process.argv[2]), "digits");
const image = ["###", "#..", "###", "..#", "###"].join("");
const [probabilities] = digits([...image].map((pixel) => Number(pixel === "#")));
console.log(`That is a ${probabilities.indexOf(Math.max(...probabilities))}`);
