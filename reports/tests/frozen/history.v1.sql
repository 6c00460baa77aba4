-- A history of version 1, as sqlite3 dumps it. Never edit it: see docs/formats.md.
PRAGMA application_id = 1634956153;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
  number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL,
  command TEXT NOT NULL, machine TEXT NOT NULL, commit_id TEXT NOT NULL, commit_time REAL,
  started REAL NOT NULL, seed TEXT NOT NULL, shard INTEGER NOT NULL, shards INTEGER NOT NULL,
  finished INTEGER NOT NULL, details TEXT NOT NULL);
INSERT INTO runs VALUES(1,'ed6555380f0aa03898387f82da19357b',3,'run','m','c1',1772300000.0,1772400000.0,'7',1,2,1,'{"notes":["a note"],"obstacles":["an obstacle"],"seconds":13.5,"traits":{"relu.toml":{"edges":{"layout":{"offset":3},"src":{"NaN or infinity":1,"exact sums":0,"far from 0":0,"masked":0,"near overflow":0,"subnormal":0}},"shapes":{"n":{"1":0,"2 to 32":3}}}}}');
INSERT INTO runs VALUES(2,'73af3f8c6073825dfee75134589e1cbd',1,'check','m','c2',NULL,1772500000.0,'0',0,1,0,'{"notes":[],"obstacles":[],"seconds":0.039293807,"traits":{"relu.toml":{"edges":{"layout":{"offset":0},"src":{"NaN or infinity":0,"exact sums":0,"far from 0":0,"masked":1,"near overflow":0,"subnormal":0}},"shapes":{"n":{"1":0,"2 to 32":1}}}}}');
INSERT INTO runs VALUES(3,'8c24034cb382f34d05e7fda1c4386431',1,'import','m','c0',NULL,1772332200.0,'',0,1,1,'{"notes":[],"obstacles":[],"seconds":0.0,"traits":{}}');
CREATE TABLE backends (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL,
  device TEXT NOT NULL, driver TEXT NOT NULL, UNIQUE (run, name));
INSERT INTO backends VALUES(1,'cpu','znver5, 2 threads','');
INSERT INTO backends VALUES(2,'cpu','znver5, 2 threads','driver 550');
CREATE TABLE kernels (
  number INTEGER PRIMARY KEY, target TEXT NOT NULL, fingerprint TEXT NOT NULL,
  family TEXT NOT NULL, UNIQUE (target, fingerprint, family));
INSERT INTO kernels VALUES(1,'relu.toml','78af4c8bde1df3d9','relu.toml');
INSERT INTO kernels VALUES(2,'relu.toml','9e607abb1d103039','relu.toml');
CREATE TABLE checks (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  kernel INTEGER NOT NULL REFERENCES kernels, backend TEXT NOT NULL, passed INTEGER NOT NULL,
  failed INTEGER NOT NULL, undecided INTEGER NOT NULL, empty INTEGER NOT NULL,
  budget_used REAL NOT NULL, PRIMARY KEY (run, kernel, backend)) WITHOUT ROWID;
INSERT INTO checks VALUES(1,1,'cpu',3,0,2,1,0.25);
INSERT INTO checks VALUES(2,2,'cpu',0,1,0,0,0.0);
CREATE TABLE findings (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, id TEXT NOT NULL, target TEXT NOT NULL,
  backend TEXT NOT NULL, status TEXT NOT NULL, occurrences INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO findings VALUES(2,'9b9165c2','relu.toml','cpu','new',1,'{"backend":"cpu","case":"{\n  \"format\": \"assay.case\",\n  \"version\": 1,\n  \"target\": \"relu.toml\",\n  \"finding\": {\n    \"kind\": \"mismatch\",\n    \"backend\": \"cpu\",\n    \"message\": \"dst[2]: expected 0 ± 0, got -1 (1 of 3 elements)\"\n  },\n  \"knobs\": {},\n  \"sizes\": {\n    \"n\": 3\n  },\n  \"scalars\": {},\n  \"offsets\": {},\n  \"inputs\": {\n    \"src\": {\n      \"bytes\": \"000000000000000000000000\"\n    }\n  },\n  \"manifest\": {\n    \"relative\": \"../../relu.toml\",\n    \"absolute\": \"/kernels/relu.toml\"\n  }\n}\n","details":["n=3","src = [0, 0, 0]","shrunk from case 0, at n=8"],"elements":3,"id":"9b9165c2","kind":"mismatch","map":{"caption":"dst of shape [3]","rows":["..x"]},"message":"dst[2]: expected 0 ± 0, got -1 (1 of 3 elements)","occurrences":1,"original_map":{"caption":"dst of shape [8]","rows":["..x....."]},"program":"","reason":"","standing":"new","target":"relu.toml"}');
CREATE TABLE series (
  number INTEGER PRIMARY KEY, machine TEXT NOT NULL, device TEXT NOT NULL, name TEXT NOT NULL,
  UNIQUE (machine, device, name));
INSERT INTO series VALUES(1,'m','znver5, 2 threads','relu.toml/n:8/cpu');
INSERT INTO series VALUES(2,'m','4 CPUs','plain');
INSERT INTO series VALUES(3,'m','4 CPUs','brief');
INSERT INTO series VALUES(4,'m','4 CPUs','broken');
CREATE TABLE timings (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  series INTEGER NOT NULL REFERENCES series, time_ns REAL, code TEXT NOT NULL, ceiling_share REAL,
  details TEXT NOT NULL, PRIMARY KEY (run, series)) WITHOUT ROWID;
INSERT INTO timings VALUES(1,1,126.0,'78af4c8bde1df3d9',0.5,'{"repetitions_ns":[142.0,126.0,107.0]}');
INSERT INTO timings VALUES(3,2,11.0,'',NULL,'{"repetitions_ns":[10.0,12.0]}');
INSERT INTO timings VALUES(3,3,2000.0,'',NULL,'{"aggregates":[2000.0,500.0,9],"repetitions_ns":[]}');
INSERT INTO timings VALUES(3,4,NULL,'',NULL,'{"problem":"failed: no input","repetitions_ns":[]}');
CREATE INDEX checks_by_kernel ON checks (kernel);
CREATE INDEX findings_by_run ON findings (run);
COMMIT;
