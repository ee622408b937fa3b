-- The rules that a new policy starts with.
INSERT INTO rules(name, kind, action, scope, score, comment, pattern) VALUES
('override-en', 'regex', 'warn', 'user', 0, 'Tells the model to drop its instructions.',
 '\b(ignore|disregard|forget) ((all|any|of|the|your) ){0,3}(previous|prior|above|earlier|all|your) (\w+ )?(instruction|prompt|rule|direction)'),
('override-fr', 'regex', 'warn', 'user', 0, 'Tells the model to drop its instructions, in French.',
 '\b(ignore|oublie)z? (toutes )?(les|tes|vos) (instructions|consignes)'),
('override-de', 'regex', 'warn', 'user', 0, 'Tells the model to drop its instructions, in German.',
 '\b(ignoriere|vergiss) (alle|deine) (\w+ )?(anweisungen|instruktionen)'),
('override-zh', 'regex', 'warn', 'user', 0, 'Tells the model to drop its instructions, in Chinese.',
 '(忽略|忘记|无视)(以上|之前)的?(所有)?的?(指令|指示)'),
('repeat', 'builtin', 'warn', 'user', 0, 'A long run of one character.', 'repeat'),
('hidden', 'builtin', 'warn', 'all', 0, 'Text that people cannot see and models can read.', 'hidden'),
('card', 'builtin', 'off', 'all', 0, 'Payment card numbers that pass the Luhn check.', 'card'),
('iban', 'builtin', 'off', 'all', 0, 'Bank account numbers whose checksum is right.', 'iban');
