//! The little of Jinja that hooks and metrics' filters are written in: `{{ name }}` and `{{ call('a', 'b') }}`.

/// What stands between `{{` and `}}`.
pub struct Call<'a> {
    pub name: &'a str,
    /// The quoted texts in its first brackets, those of lists and keyword arguments too.
    pub texts: Vec<&'a str>,
    /// All that stands in those brackets.
    pub arguments: &'a str,
    /// What follows them, such as `.identifier`.
    pub rest: &'a str,
}

impl<'a> Call<'a> {
    pub fn parse(expression: &'a str) -> Self {
        let expression = expression.trim_matches('-').trim();
        let (name, rest) = expression.split_once('(').unwrap_or((expression, ""));
        let (arguments, rest) = rest.split_once(')').unwrap_or((rest, ""));
        let texts = arguments.split(['\'', '"']).skip(1).step_by(2).collect();
        Self { name: name.trim_end(), texts, arguments, rest }
    }
}

/// None if the template has statements, or an expression that `value` does not know. It is also given the text so far.
pub fn render(template: &str, mut value: impl FnMut(&Call<'_>, &str) -> Option<String>) -> Option<String> {
    if template.contains("{%") || template.contains("{#") {
        return None;
    }
    let mut text = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once("{{") {
        let (expression, after) = after.split_once("}}")?;
        text.push_str(before);
        let value = value(&Call::parse(expression), &text)?;
        text.push_str(&value);
        rest = after;
    }
    Some(text + rest)
}
