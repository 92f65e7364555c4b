"""Random Painless scripts for differential tests. Some deliberately fail for some documents."""

PARAMS = {
    "count": 7,
    "zero": 0,
    "big": 5_000_000_000,
    "ratio": 0.35,
    "flag": True,
    "word": "sale",
    "numbers": [3, 1.5, 10, -4],
    "words": ["sale", "eco", "computer", "热卖"],
    "weights": {"computer": 2.5, "electronics": 2, "sale": 3, "eco": 0.25},
    "origin": "2026-06-30T00:00:00Z",
    "place": "31.2304,121.4737",
}
INTEGER_TYPES = ("long", "integer", "short", "byte")
FLOAT_TYPES = ("double", "float", "half_float", "scaled_float")
WIDENS_FROM = {
    "int": ["int"],
    "long": ["int", "long"],
    "float": ["int", "long", "float"],
    "double": ["int", "long", "float", "double", "def"],
    "def": ["int", "long", "float", "double", "def"],
}


def generate_script(rng, fields):
    """`rng` is a random.Random, and `fields` maps names to types. The result is never negative or NaN."""
    generator = ScriptGenerator(rng, fields)
    statements = " ".join(generator.generate_statement(2) for _ in range(rng.choice([0, 1, 2, 4, 6])))
    # Every variable contributes to the result.
    total = " + ".join([generator.generate_numeric_expression("def", 3), *(name for name, _ in generator.variables)])
    return {"source": f"{statements} {generator.generate_return(total)}".strip(), "params": PARAMS}


class ScriptGenerator:
    def __init__(self, rng, fields):
        self.rng, self.fields = rng, fields
        self.variables, self.counters, self.name_count = [], [], 0

    def choose_option(self, *options):
        option = self.rng.choice(options)
        return option() if callable(option) else option

    def generate_name(self):
        self.name_count += 1
        return f"v{self.name_count}"

    def generate_return(self, expression):
        name = self.generate_name()
        return f"double {name} = {expression}; return Double.isNaN({name}) ? 0.125 : Math.min(Math.abs({name}), 1e30);"

    def generate_field_access(self, types, template, fallback):
        """Return an expression that reads a field of one of `types`, nearly always after an emptiness check."""
        names = [name for name, field_type in self.fields.items() if field_type in types]
        if not names:
            return fallback
        doc = f"doc['{self.rng.choice(names)}']"
        if self.rng.random() < 0.02:
            return template.replace("@", doc)
        guard = self.choose_option(f"{doc}.size() == 0", f"{doc}.empty", f"{doc}.length < 1")
        return f"({guard} ? {fallback} : {template.replace('@', doc)})"

    def generate_numeric_expression(self, value_type, depth):
        """Return an expression assignable to a variable of `value_type`."""
        value_type = self.rng.choice(WIDENS_FROM[value_type])
        if depth <= 0:
            return self.generate_leaf(value_type)

        def generate_operand():
            return self.generate_numeric_expression(value_type, depth - 1)

        options = [
            lambda: self.generate_leaf(value_type),
            lambda: f"({generate_operand()} {self.choose_option('+', '-', '*')} {generate_operand()})",
            lambda: f"{generate_operand()} {self.choose_option('+', '-', '*')} {generate_operand()}",
            lambda: (
                f"({generate_operand()} {self.choose_option('/', '/', '%')} "
                f"{self.choose_option('3', '-7', '2', 'params.count', generate_operand)})"
            ),
            lambda: f"({self.generate_condition(depth - 1)} ? {generate_operand()} : {generate_operand()})",
            lambda: f"-({generate_operand()})",
            lambda: f"(({value_type}) ({self.generate_numeric_expression('def', depth - 1)}))",
        ]
        if value_type in ("int", "long"):
            options.append(
                lambda: (
                    f"(({generate_operand()}) {self.choose_option('&', '|', '^', '<<', '>>', '>>>')} ("
                    f"{self.generate_leaf('int')}))"
                )
            )
        if value_type == "long":
            options.append(lambda: f"Math.round({self.generate_numeric_expression('double', depth - 1)})")
        if value_type == "double":
            options.append(
                lambda: (
                    f"Math.{self.choose_option('abs', 'floor', 'ceil', 'rint', 'signum', 'sqrt')}({generate_operand()})"
                )
            )
            options.append(
                lambda: f"Math.{self.choose_option('min', 'max')}({generate_operand()}, {generate_operand()})"
            )
            options.append(lambda: f"saturation({generate_operand()}, 10)")
        return self.choose_option(*options)

    def generate_leaf(self, value_type):
        names = [name for name, declared_type in self.variables if declared_type == value_type] + self.counters
        if names and self.rng.random() < 0.5:
            return self.rng.choice(names)
        if value_type == "int":
            date_accessor = self.choose_option(
                "getYear()", "monthValue", "dayOfMonth", "getHour()", "dayOfYear", "getMinute()"
            )
            return self.choose_option(
                *("1", "2", "5", "-3", "100", "2147483647", "0x1A", "params.count"),
                lambda: self.generate_field_access(("keyword", *INTEGER_TYPES), "@.size()", "0"),
                lambda: self.generate_field_access(("date",), f"@.value.{date_accessor}", "1"),
                lambda: self.generate_field_access(("date",), "@.value.getDayOfWeekEnum().getValue()", "1"),
                lambda: f"{self.generate_string()}.{self.choose_option('length()', 'indexOf(params.word)')}",
                lambda: f"params.words.indexOf({self.generate_string()})",
            )
        if value_type == "long":
            return self.choose_option(
                *("3L", "4000000000L", "params.big"),
                lambda: self.generate_field_access(
                    INTEGER_TYPES, self.choose_option("@.value", "@[0]", "@[@.size() - 1]", "@.getValue()"), "0"
                ),
                lambda: self.generate_field_access(INTEGER_TYPES, "@.value", "1"),
                lambda: self.generate_field_access(("date",), "@.value.toInstant().toEpochMilli() / 86400000", "0"),
            )
        if value_type == "float":
            return self.choose_option("1.5f", "0.1f", "3F")
        return self.choose_option(
            *self.list_double_options(), *(self.list_dynamic_options() if value_type == "def" else ())
        )

    def list_double_options(self):
        curve = self.choose_option("Gauss", "Exp", "Linear")
        return (
            *("0.5", "2.0", "1e-2", "params.ratio", "Math.PI"),
            lambda: self.generate_field_access(FLOAT_TYPES, "@.value", self.choose_option("0", "1.5")),
            lambda: self.generate_field_access(FLOAT_TYPES, "@.value", "1"),
            lambda: self.generate_field_access(
                INTEGER_TYPES, f"Math.{self.choose_option('log', 'log10', 'log1p', 'cbrt')}(@.value + 2.5)", "0"
            ),
            lambda: self.generate_field_access(FLOAT_TYPES, "sigmoid(@.value, 150, 2)", "0.5"),
            lambda: self.generate_field_access(FLOAT_TYPES, f"decayNumeric{curve}(100, 150, 10, 0.4, @.value)", "1"),
            lambda: self.generate_field_access(
                ("date",), f"decayDate{curve}(params.origin, '90d', '7d', 0.5, @.value)", "1"
            ),
            lambda: self.generate_field_access(("geo_point",), "@.lat", "0"),
        )

    def list_dynamic_options(self):
        return (
            lambda: f"params.weights.getOrDefault({self.generate_string()}, {self.choose_option('1', '0.5', '4L')})",
            lambda: f"((def) (params.weights[{self.generate_string()}] ?: 1))",
            lambda: f"params.numbers[{self.generate_string()}.length() % 4]",
            lambda: (
                f"[{self.generate_leaf('int')}, {self.generate_leaf('double')}][{self.generate_string()}.length() % 2]"
            ),
            lambda: (
                f"['sale': {self.generate_leaf('long')}, 'computer': 0.5].getOrDefault({self.generate_string()}, 3)"
            ),
        )

    def generate_string(self):
        return self.choose_option(
            "params.word",
            "'computer'",
            lambda: self.generate_field_access(("keyword",), "@.value", "'none'"),
            lambda: self.generate_field_access(
                ("keyword",), self.choose_option("@[-1]", "@.value.toLowerCase()", "(@.value + 1)"), "''"
            ),
            lambda: f"('' + {self.generate_field_access((*INTEGER_TYPES, *FLOAT_TYPES), '@.value', '0')})",
        )

    def generate_condition(self, depth):
        simple = [
            lambda: (
                f"{self.generate_leaf('def')} {self.choose_option('<', '<=', '>', '>=', '==', '!=')} "
                f"{self.generate_numeric_expression('def', depth - 1)}"
            ),
            lambda: (
                f"{self.generate_field_access((*INTEGER_TYPES, *FLOAT_TYPES), '@.value', '0')} > "
                f"{self.choose_option('3', '20', '100')}"
            ),
            lambda: f"{self.generate_string()} {self.choose_option('==', '!=')} {self.generate_string()}",
            lambda: (
                f"{self.generate_string()}."
                f"{self.choose_option('contains', 'startsWith', 'endsWith', 'equals')}({self.generate_string()})"
            ),
            lambda: f"{self.generate_string()}.{self.choose_option('contains', 'startsWith', 'endsWith')}('e')",
            lambda: f"params.{self.choose_option('words.contains', 'weights.containsKey')}({self.generate_string()})",
            lambda: self.generate_field_access(("keyword",), f"@.contains({self.generate_string()})", "params.flag"),
            lambda: self.generate_field_access(("boolean",), "@.value", "params.flag"),
        ]
        compound = [
            lambda: (
                f"({self.generate_condition(depth - 1)} "
                f"{self.choose_option('&&', '||')} {self.generate_condition(depth - 1)})"
            ),
            lambda: f"!({self.generate_condition(depth - 1)})",
        ]
        return self.choose_option(*simple, *(compound * 2 if depth > 0 else ()))

    def generate_block(self, depth, end=""):
        outer_variables = list(self.variables)
        statements = " ".join(self.generate_statement(depth - 1) for _ in range(self.rng.randint(1, 3)))
        self.variables = outer_variables
        return f"{{ {statements} {end} }}"

    def generate_statement(self, depth):
        if not self.variables:
            return self.generate_declaration()
        options = [self.generate_declaration, self.generate_assignment, self.generate_assignment]
        if depth > 0:
            options += [
                lambda: f"if ({self.generate_condition(1)}) {self.generate_block(depth)}",
                lambda: (
                    f"if ({self.generate_condition(1)}) {self.generate_block(depth)} else {self.generate_block(depth)}"
                ),
                lambda: (
                    f"if ({self.generate_condition(0)}) {self.generate_block(depth)} else if ("
                    f"{self.generate_condition(0)}) {self.generate_block(depth)}"
                ),
                lambda: (
                    f"if ({self.generate_condition(1)}) {{ "
                    f"{self.generate_return(self.generate_numeric_expression('def', 1))} }}"
                ),
                lambda: self.generate_loop(depth),
                lambda: self.generate_loop(depth),
                self.generate_collection_statement,
            ]
        return self.choose_option(*options)

    def generate_declaration(self):
        value_type = self.choose_option("int", "long", "float", "double", "def", "def")
        value, name = self.generate_numeric_expression(value_type, 2), self.generate_name()
        self.variables.append((name, value_type))
        return f"{value_type} {name} = {value};"

    def generate_assignment(self):
        name, value_type = self.rng.choice(self.variables)
        return self.choose_option(
            lambda: f"{name} = {self.generate_numeric_expression(value_type, 2)};",
            lambda: f"{name} {self.choose_option('+=', '-=', '*=')} {self.generate_numeric_expression('def', 1)};",
            lambda: f"{name} += {self.generate_condition(0)} ? {name}++ : --{name};",
            f"{name} /= 2;",
            f"{name}++;",
        )

    def generate_collection_statement(self):
        items, (total, _) = self.generate_name(), self.rng.choice(self.variables)
        return (
            f"List {items} = [{self.generate_leaf('def')}]; if ("
            f"{self.generate_condition(0)}) {{ {items}.add({self.generate_leaf('def')}); }} "
            f"{items}[0] += 2; for (def item : {items}) {{ {total} += item; }}"
        )

    def generate_loop(self, depth):
        name = self.generate_name()
        limit = self.generate_field_access(("keyword", *INTEGER_TYPES), "@.size()", "2")
        sources = [
            "params.numbers",
            *(f"doc['{field}']" for field, field_type in self.fields.items() if field_type in INTEGER_TYPES),
        ]
        head = self.choose_option(
            f"for (int {name} = 0; {name} < {limit}; {name}++)",
            f"int {name} = 3; while ({name}-- > {limit})",
            f"for (def {name} : {self.rng.choice(sources)})",
        )
        self.counters.append(f"((int) {name})")
        jump = (
            f"if ({self.generate_condition(0)}) {{ "
            f"{self.choose_option('break', 'continue')}; }} {self.generate_assignment()}"
        )
        body = self.generate_block(depth, self.choose_option("", jump))
        self.counters.pop()
        return f"{head} {body}"
