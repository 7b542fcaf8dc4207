// The JavaScript library has arithmetic of its own. Expected values are as Postgres gives them.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Decimal } from "../../host/embedded/javascript/sdk/decimal.js";

test("a number keeps its digits and its scale", () => {
  const texts = ["0", "-0.05", "1.50", "9007199254740993", "1e3", "-1.5e-3", "+.5"];
  assert.deepEqual(
    texts.map((text) => String(Decimal.from(text))),
    ["0", "-0.05", "1.50", "9007199254740993", "1000", "-0.0015", "0.5"],
  );
});

test("what is not a finite number does not parse", () => {
  for (const text of ["", ".", "-", "NaN", "Infinity", "0x10", " 1", "1e99999999"]) {
    assert.equal(Decimal.parse(text), undefined, text);
  }
});

test("arithmetic is exact, and division rounds half away from zero", () => {
  const tenth = Decimal.from("0.1");
  const results = [
    tenth.plus("0.20"),
    tenth.minus(1n),
    tenth.times("-0.5"),
    tenth.dividedBy("-0.15", 3),
    Decimal.from("-2.5").round(),
    Decimal.from("2.449").round(1),
  ];
  assert.deepEqual(results.map(String), ["0.30", "-0.9", "-0.05", "-0.667", "-3", "2.4"]);
  assert.deepEqual([tenth.eq("0.100"), tenth.lt("0.09"), tenth.gte(0)], [true, false, true]);
});

test("a float and an operator are refused", () => {
  assert.throws(() => Decimal.from(0.1), /a number in a string/);
  assert.throws(() => Decimal.from(9) > Decimal.from(10), /use methods such as gt/);
});
