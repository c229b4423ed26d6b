// Calls imported JavaScript as promptfoo does. imported_checks.py loads this file into a new
// QuickJS for each reply, where no file, process or network can be reached.
globalThis.seatrial = (() => {
  // What node and promptfoo offer, and this engine does not.
  const LACKING = new RegExp(
    [
      String.raw`(?<![\w$.])(require|import|fetch|setTimeout|structuredClone)(?=\s*[({]|\s+\w)`,
      String.raw`(?<![\w$.])(process|crypto|Intl|Buffer|URL)(?=\??\.)`,
      String.raw`(?<=\bnew\s+)(URL|URLSearchParams|TextEncoder|TextDecoder)\b`,
      String.raw`(?<=\.)(localeCompare|toLocale(Date|Time)?String)\b`,
      String.raw`(?<![\w$.])context\??\.(?!(vars|config)\b)\w+`,
    ].join("|"),
    "g",
  );

  // The dates that node and this engine read alike. In other text with digits, each guesses.
  const MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";
  const DAY = "(0?[1-9]|[12][0-9]|3[01])";
  const YEAR = "(19|2[0-9])[0-9]{2}";
  const TIME = String.raw`([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?`;
  const ZONE = String.raw`(Z|[+-](0\d|1[0-4]):[0-5]\d)`;
  const PLAIN_DATE = new RegExp(
    String.raw`^(\D*|${YEAR}(-(0[1-9]|1[0-2])(-(?=\d\d)${DAY}( ${TIME}|T${TIME}${ZONE}?)?)?)?` +
      `|${MONTH} ${DAY},? ${YEAR}|${DAY} ${MONTH},? ${YEAR}|(0?[1-9]|1[0-2])/${DAY}/${YEAR})$`,
  );

  let fault; // why the result cannot be trusted, even if the script went on to return one
  let outcome = { fault: "waits for something that never happens" };

  // The `throw` comes first, so the code is parsed and never runs.
  function syntaxError(body) {
    try {
      (0, eval)(`throw null; (function (output, context) {\n${body}\n})`);
    } catch (error) {
      return error?.message;
    }
  }

  // Only a string, a pattern or a comment can take a stray character.
  function isCode(body, at) {
    return Boolean(syntaxError(`${body.slice(0, at)}@${body.slice(at)}`));
  }

  // Several lines are a function's body already. One line returns its last expression.
  function bodyOf(code) {
    if (code.includes("\n")) return code;
    const ends = [...code.matchAll(/;(?=\s*[^\s;])/g)].map((found) => found.index + 1);
    for (const end of [0, ...ends.reverse()]) {
      const statements = code.slice(0, end);
      const body = `${statements} return ${code.slice(end)}`;
      if (!syntaxError(`{${statements}}`) && !syntaxError(body)) return body;
    }
    return code;
  }

  // Says why code cannot run here, as far as reading it can tell.
  function obstacle(code) {
    const body = bodyOf(code);
    const error = syntaxError(body);
    for (const { 0: name, index } of body.matchAll(LACKING)) {
      const isOwn = new RegExp(String.raw`\b(const|let|var|function)\s+${name}\b`).test(body);
      if (!isOwn && isCode(body, index)) return `uses \`${name}\``;
    }
    return error && `does not parse (${error})`;
  }

  function lack(name) {
    fault ??= `uses \`${name}\`, which is not available here`;
    throw new ReferenceError(fault);
  }

  // Makes it a fault to read a member that the object does not have.
  function limited(object, prefix) {
    const get = (known, key) => (key in known ? known[key] : lack(prefix + String(key)));
    return new Proxy(object, { get });
  }

  // With no memory left for an error, the engine throws null.
  function notice(error) {
    if (error === null || error?.message === "out of memory") fault ??= "ran out of memory";
    if (error?.message === "interrupted") fault ??= "ran out of time";
    if (error?.message === "Maximum call stack size exceeded") fault ??= "nests too deeply";
    if (error?.message?.startsWith?.("could not load module")) fault ??= "uses `import`";
  }

  // A script's own `catch` must not turn one of the engine's limits into a result.
  function noticing(body) {
    return body.replace(/\bcatch\s*(?:\(\s*([\w$]+)\s*\)\s*)?\{/g, (clause, name = "$error", at) =>
      isCode(body, at) ? `catch (${name}) { seatrial.notice(${name});` : clause,
    );
  }

  function plainDate(given) {
    const isUnusual = given.length === 1 && typeof given[0] === "string" && !PLAIN_DATE.test(given);
    if (isUnusual) fault ??= "reads a date in a form that node may read otherwise";
    return given;
  }

  function guardGlobals() {
    const { parse } = Date;
    const construct = (kind, given, ...rest) => Reflect.construct(kind, plainDate(given), ...rest);
    Date.parse = (text) => parse(...plainDate([String(text)]));
    globalThis.Date = new Proxy(Date, { construct });
    globalThis.console = new Proxy({}, { get: () => () => {} });
    Object.setPrototypeOf(globalThis, limited({}, ""));
    Error.prepareStackTrace = (error) => notice(error) ?? "";
    // QuickJS has these methods, but without Intl they give other results than node's.
    for (const { prototype } of [String, Number, BigInt, Date]) {
      for (const name of Object.getOwnPropertyNames(prototype)) {
        if (/^localeCompare|^toLocale.*String/.test(name)) prototype[name] = () => lack(name);
      }
    }
  }

  // Each script gets what the one before it returned.
  async function chain(scripts, output, context) {
    const bodies = scripts.map((code) => noticing(bodyOf(code)));
    guardGlobals();
    for (const body of bodies) {
      output = await new Function("output", "context", body)(output, limited(context, "context."));
      if (output === undefined || output === null) throw new Error("the code returned nothing");
    }
    outcome = { json: JSON.stringify(output) ?? "null" };
  }

  // Everything comes and goes as JSON, so a reply is never read as code.
  return {
    notice,
    read(request) {
      outcome = { obstacle: obstacle(JSON.parse(request)) };
    },
    run(request) {
      chain(...JSON.parse(request)).catch((error) => {
        notice(error);
        outcome = { thrown: String(error) };
      });
    },
    outcome: () => JSON.stringify(fault ? { fault } : outcome),
  };
})();
