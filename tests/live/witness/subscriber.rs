//! Reads pgoutput as a subscriber does: a row means what the last Relation message says.

use std::collections::HashMap;

#[derive(Default)]
pub struct Subscriber {
    types: HashMap<u32, String>,
    relations: HashMap<u32, String>,
    transaction: Vec<String>,
    pub applied: Vec<String>,
}

impl Subscriber {
    pub fn receive(&mut self, message: &[u8]) {
        // 13 sends an empty message for an origin that it cannot find.
        let Some((&kind, body)) = message.split_first() else { return };
        let (kind, mut body) = (char::from(kind), Body(body));
        match kind {
            'B' => {}
            'O' => self.transaction.push(format!("O {}", Body(&body.0[8..]).name())),
            // Older versions also send the transactions that changed nothing published.
            'C' if self.transaction.is_empty() => {}
            'C' => self.applied.extend(self.transaction.drain(..).chain(["COMMIT".to_owned()])),
            'Y' => {
                self.types.insert(body.u32(), format!("{}.{}", body.name(), body.name()));
            }
            'R' => {
                self.relations.insert(body.u32(), self.describe_relation(&mut body));
            }
            'I' | 'U' | 'D' => {
                let relation = &self.relations[&body.u32()];
                self.transaction.push(format!("{kind} {relation} {}", body.0.escape_ascii()));
            }
            'T' => {
                let (count, [options]) = (body.u32(), body.bytes());
                let relations: Vec<_> =
                    (0..count).map(|_| self.relations.get(&body.u32())).collect();
                self.transaction.push(format!("T {options} {relations:?}"));
            }
            _ => panic!("unknown pgoutput message {kind}"),
        }
    }

    fn describe_relation(&self, body: &mut Body) -> String {
        let (schema, table, [identity]) = (body.name(), body.name(), body.bytes());
        let columns: Vec<_> = (0..u16::from_be_bytes(body.bytes()))
            .map(|_| {
                let ([is_key], name, type_oid, modifier) =
                    (body.bytes(), body.name(), body.u32(), body.u32());
                let type_name = self.types.get(&type_oid).cloned().unwrap_or(type_oid.to_string());
                format!("{}{name} {type_name}({})", "*".repeat(is_key.into()), modifier as i32)
            })
            .collect();
        format!("{schema}.{table} {} ({})", char::from(identity), columns.join(", "))
    }
}

/// The unread part of a pgoutput message.
struct Body<'a>(&'a [u8]);

impl Body<'_> {
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        self.0.split_off(..N).unwrap().try_into().unwrap()
    }

    fn u32(&mut self) -> u32 {
        u32::from_be_bytes(self.bytes())
    }

    fn name(&mut self) -> String {
        let len = self.0.iter().position(|&byte| byte == 0).unwrap();
        self.0.split_off(..=len).unwrap()[..len].escape_ascii().to_string()
    }
}
