//! Python's methods that change a list or a dictionary, and those of texts that minijinja's own set lacks.

use minijinja::Value;
use minijinja::value::Tuple;

use super::library::in_call;
use super::{Arguments, Dict, Library, List, Outcome, Stop, Unknown};

impl Library {
    pub fn method(&mut self, subject: &Value, name: &str, arguments: Arguments) -> Outcome {
        if let Some(unknown) = Unknown::of(subject) {
            return Ok(Unknown::result(&unknown.name));
        }
        let own = if let Some(list) = subject.downcast_object_ref::<List>() {
            self.of_list(list, subject, name, &arguments)?
        } else if let Some(dict) = subject.downcast_object_ref::<Dict>() {
            self.of_dict(dict, subject, name, &arguments)?
        } else if let Some(text) = subject.as_str() {
            self.of_text(text, name, &arguments)?
        } else {
            None
        };
        if let Some(result) = own {
            return Ok(result);
        }
        self.weigh(subject)?;
        let values = self.flat(arguments)?;
        let result = subject.call_method(&mut self.state, name, &values).map_err(|error| in_call(name, error))?;
        self.own(result)
    }

    fn of_list(&mut self, list: &List, subject: &Value, name: &str, arguments: &Arguments) -> Outcome<Option<Value>> {
        let first = arguments.at(0);
        let length = list.items().len();
        let place = |given: &Value| {
            let place = given.as_i64().unwrap_or(-1);
            (if place < 0 { place + length as i64 } else { place }).clamp(0, length as i64) as usize
        };
        if name != "append" {
            self.spend(length / 8)?;
        }
        match name {
            "append" | "add" => list.items().push(first),
            "extend" | "update" => {
                let more = self.items(&first)?;
                list.items().extend(more);
            }
            "insert" => list.items().insert(place(&first), arguments.at(1)),
            "clear" => drop(std::mem::take(&mut *list.items())),
            "reverse" => list.items().reverse(),
            "sort" => {
                let order = [("reverse", arguments.get(9, "reverse").is_true()), ("case_sensitive", true)];
                let sorted = self.filter("sort", subject.clone(), Arguments::named(order))?;
                *list.items() = self.items(&sorted)?;
            }
            "copy" => return Ok(Some(List::of(self.items(subject)?))),
            "pop" if place(&first) < length => return Ok(Some(list.items().remove(place(&first)))),
            "pop" => return Err(Stop::error("`pop` finds no such item")),
            "index" | "remove" => {
                self.weigh(subject)?;
                let found = self.items(subject)?.iter().position(|item| *item == first);
                let found = found.ok_or_else(|| Stop::error(format!("`{name}` finds no such item")))?;
                if name == "index" {
                    return Ok(Some(found.into()));
                }
                list.items().remove(found);
            }
            "union" | "intersection" | "difference" => {
                let others = self.items(&first)?;
                let mut items = self.items(subject)?;
                self.weigh(subject).and(self.weigh(&first)).and(self.spend(items.len() * others.len() / 8))?;
                items.retain(|item| others.contains(item) == (name == "intersection"));
                return Ok(Some(List::of(items.into_iter().chain(others.into_iter().filter(|_| name == "union")))));
            }
            _ => return Ok(None),
        }
        Ok(Some(Value::from(())))
    }

    fn of_dict(&self, dict: &Dict, subject: &Value, name: &str, arguments: &Arguments) -> Outcome<Option<Value>> {
        let key = Dict::key(arguments.at(0));
        let otherwise = arguments.optional(1, "default").unwrap_or(Value::from(()));
        Ok(Some(match name {
            "get" if Unknown::of(&key).is_some() => key,
            "get" => dict.entries().get(&key).cloned().unwrap_or(otherwise),
            "setdefault" => dict.entries().entry(key).or_insert(otherwise).clone(),
            "pop" => {
                self.spend(subject.len().unwrap_or(0) / 8)?;
                dict.entries().shift_remove(&key).unwrap_or(otherwise)
            }
            "keys" => List::of(self.items(subject)?),
            "values" => List::of(self.pairs(subject)?.into_iter().map(|(_, value)| value)),
            "items" => List::of(self.pairs(subject)?.into_iter().map(|(key, value)| Tuple::from([key, value]))),
            "copy" => Dict::of(self.pairs(subject)?),
            "update" | "clear" => {
                let given = arguments.positional.first().map_or(Ok(Vec::new()), |given| self.pairs(given))?;
                if name == "clear" {
                    drop(std::mem::take(&mut *dict.entries()));
                }
                let named = arguments.named.iter().map(|(name, value)| (Value::from(name), value.clone()));
                for (key, value) in given.into_iter().chain(named) {
                    dict.insert(key, value);
                }
                Value::from(())
            }
            _ => return Ok(None),
        }))
    }

    fn of_text(&self, text: &str, name: &str, arguments: &Arguments) -> Outcome<Option<Value>> {
        let first = arguments.at(0);
        let part = first.as_str().unwrap_or(" ");
        self.spend(text.len() / 64)?;
        let parted = |parts: [&str; 3]| Value::from(Tuple::from(parts.map(Value::from)));
        Ok(Some(match name {
            "removeprefix" => text.strip_prefix(part).unwrap_or(text).into(),
            "removesuffix" => text.strip_suffix(part).unwrap_or(text).into(),
            "format" => {
                let named = arguments.named.iter().map(|(_, value)| value);
                self.weigh_format(text, &arguments.positional.iter().chain(named).cloned().collect::<Vec<_>>())?;
                return Ok(None);
            }
            "title" => {
                let words = text.split_inclusive(|letter: char| !letter.is_alphabetic());
                let parts = words.map(|word| word.split_at(word.chars().next().map_or(0, char::len_utf8)));
                parts.map(|(first, rest)| first.to_uppercase() + &rest.to_lowercase()).collect::<String>().into()
            }
            "casefold" => text.to_lowercase().into(),
            "index" => {
                let at = text.find(part).ok_or_else(|| Stop::error("`index` finds no such text"))?;
                text[..at].chars().count().into()
            }
            "partition" => parted(text.split_once(part).map_or([text, "", ""], |(left, right)| [left, part, right])),
            "rpartition" => parted(text.rsplit_once(part).map_or(["", "", text], |(left, right)| [left, part, right])),
            "rsplit" => {
                self.spend(text.len() / 4)?;
                let most = arguments.get(1, "maxsplit").as_usize().map_or(usize::MAX, |most| most.saturating_add(1));
                List::of(text.rsplitn(most, part).collect::<Vec<_>>().into_iter().rev())
            }
            "zfill" | "rjust" | "ljust" => {
                let missing = first.as_usize().unwrap_or(0).saturating_sub(text.chars().count());
                self.grow_text(missing, missing)?;
                let usual = if name == "zfill" { '0' } else { ' ' };
                let filler = arguments.at(1).as_str().and_then(|filler| filler.chars().next()).unwrap_or(usual);
                let padding = filler.to_string().repeat(missing);
                if name == "ljust" { format!("{text}{padding}") } else { format!("{padding}{text}") }.into()
            }
            _ => return Ok(None),
        }))
    }
}
