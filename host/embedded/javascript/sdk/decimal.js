const PLAIN = /^-?\d+(?:\.\d+)?$/;
const ANY_FORM = /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i;

/** @typedef {Decimal | bigint | number | string} Numeric A `number` must be a safe integer. */

/** An exact decimal of any size. It keeps its scale, so `1.50` prints as `1.50`. */
export class Decimal {
  #units;
  #scale;

  /**
   * `units` divided by ten to the power of `scale`. See `Decimal.from`.
   * @param {bigint} units
   * @param {number} scale
   */
  constructor(units, scale = 0) {
    if (typeof units !== "bigint") throw new TypeError("write Decimal.from(…), without `new`");
    this.#units = units;
    this.#scale = scale;
  }

  /**
   * @param {Numeric} number
   * @returns {Decimal}
   */
  static from(number) {
    if (number instanceof Decimal) return number;
    if (typeof number === "bigint" || Number.isSafeInteger(number)) {
      return new Decimal(BigInt(number));
    }
    const parsed = typeof number === "string" ? Decimal.parse(number) : undefined;
    if (parsed) return parsed;
    throw new TypeError('a Decimal needs an integer, or a number in a string such as "0.10"');
  }

  /**
   * Undefined if the text is not a finite number.
   * @param {string} text
   * @returns {Decimal | undefined}
   */
  static parse(text) {
    // As Postgres prints a numeric. Capturing the parts costs several times as much.
    if (PLAIN.test(text)) {
      const point = text.indexOf(".");
      if (point < 0) return new Decimal(BigInt(text));
      const digits = text.slice(0, point) + text.slice(point + 1);
      return new Decimal(BigInt(digits), text.length - point - 1);
    }
    const [, sign, whole = "", fraction = "", exponent = "0"] = ANY_FORM.exec(text) ?? [];
    if (whole + fraction === "") return undefined;
    const units = BigInt(sign + whole + fraction);
    const scale = fraction.length - Number(exponent);
    return scale < 0 ? new Decimal(shifted(units, -scale)) : new Decimal(units, scale);
  }

  /** @param {Numeric} other */
  plus(other) {
    const addend = Decimal.from(other);
    const scale = Math.max(this.#scale, addend.#scale);
    return new Decimal(this.#unitsAt(scale) + addend.#unitsAt(scale), scale);
  }

  /** @param {Numeric} other */
  minus(other) {
    return this.plus(Decimal.from(other).negated());
  }

  /** @param {Numeric} other */
  times(other) {
    const factor = Decimal.from(other);
    return new Decimal(this.#units * factor.#units, this.#scale + factor.#scale);
  }

  /**
   * Rounds to `scale` places, half away from zero, as Postgres does.
   * @param {Numeric} other
   * @param {number} scale
   */
  dividedBy(other, scale) {
    if (!Number.isInteger(scale) || scale < 0) {
      throw new TypeError("give the number of places to keep, as in dividedBy(3, 2)");
    }
    const divisor = Decimal.from(other);
    const above = shifted(this.abs().#units, divisor.#scale + scale);
    const below = shifted(divisor.abs().#units, this.#scale);
    const units = (2n * above + below) / (2n * below);
    const isNegative = this.#units < 0n !== divisor.#units < 0n;
    return new Decimal(isNegative ? -units : units, scale);
  }

  /** @param {number} scale */
  round(scale = 0) {
    return this.dividedBy(1n, scale);
  }

  negated() {
    return new Decimal(-this.#units, this.#scale);
  }

  /** @returns {Decimal} */
  abs() {
    return this.#units < 0n ? this.negated() : this;
  }

  /**
   * -1, 0 or 1.
   * @param {Numeric} other
   */
  compare(other) {
    const that = Decimal.from(other);
    const scale = Math.max(this.#scale, that.#scale);
    const left = this.#unitsAt(scale);
    const right = that.#unitsAt(scale);
    if (left === right) return 0;
    return left < right ? -1 : 1;
  }

  /** @param {Numeric} other */
  eq(other) {
    return this.compare(other) === 0;
  }

  /** @param {Numeric} other */
  gt(other) {
    return this.compare(other) > 0;
  }

  /** @param {Numeric} other */
  gte(other) {
    return this.compare(other) >= 0;
  }

  /** @param {Numeric} other */
  lt(other) {
    return this.compare(other) < 0;
  }

  /** @param {Numeric} other */
  lte(other) {
    return this.compare(other) <= 0;
  }

  toString() {
    const sign = this.#units < 0n ? "-" : "";
    const digits = String(this.abs().#units).padStart(this.#scale + 1, "0");
    if (this.#scale === 0) return sign + digits;
    return `${sign}${digits.slice(0, -this.#scale)}.${digits.slice(-this.#scale)}`;
  }

  toJSON() {
    return this.toString();
  }

  /**
   * Otherwise `a > b` would compare their texts, and `a + b` would join them.
   * @returns {never}
   */
  valueOf() {
    throw new TypeError("operators do not work on a Decimal; use methods such as gt and plus");
  }

  /** @param {number} scale */
  #unitsAt(scale) {
    return shifted(this.#units, scale - this.#scale);
  }
}

/**
 * @param {bigint} units
 * @param {number} places
 */
function shifted(units, places) {
  return places === 0 ? units : units * 10n ** BigInt(places);
}
