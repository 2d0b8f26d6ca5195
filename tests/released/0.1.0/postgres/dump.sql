SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.approvals (
    id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    session_key text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    expires_ms bigint NOT NULL,
    data text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.audit (
    chain text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    at_ms bigint NOT NULL,
    total bigint NOT NULL,
    hash text NOT NULL COLLATE pg_catalog."C",
    record text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.calls (
    id text NOT NULL COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    expires_ms bigint NOT NULL,
    data text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.meta (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.sessions (
    key text NOT NULL COLLATE pg_catalog."C",
    expires_ms bigint,
    data text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.sidecars (
    id text NOT NULL COLLATE pg_catalog."C",
    seen_ms bigint NOT NULL,
    data text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.spends (
    key text NOT NULL COLLATE pg_catalog."C",
    at_ms bigint NOT NULL,
    n bigint NOT NULL,
    amount text NOT NULL COLLATE pg_catalog."C",
    total text NOT NULL COLLATE pg_catalog."C",
    expires_ms bigint NOT NULL
);
CREATE TABLE public.suspensions (
    key text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL COLLATE pg_catalog."C"
);
INSERT INTO public.approvals VALUES ('01a2ac690a3bdc6abdbad93605ef7712', 'bc78b4f18c5cb6dd5aa2ffa6cc26655e', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'pending', 4951788894779, '{"id":"01a2ac690a3bdc6abdbad93605ef7712","key":"bc78b4f18c5cb6dd5aa2ffa6cc26655e","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"pending","created_ms":1798188894779,"expires_ms":4951788894779,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"pending\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000}');
INSERT INTO public.approvals VALUES ('01a2ac690a41a30d70606cad3780bfeb', 'fbdb4ae43ecac1a11b9dedbd2b8b3844', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'approved', 4951788894803, '{"id":"01a2ac690a41a30d70606cad3780bfeb","key":"fbdb4ae43ecac1a11b9dedbd2b8b3844","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"approved","created_ms":1798188894786,"expires_ms":4951788894803,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"approved\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000,"decided_ms":1798188894803,"approver":"user:owner"}');
INSERT INTO public.approvals VALUES ('01a2ac690a462345dc17ac84bbf04eaa', '5f901a7710f02743e0805bc63652d3ad', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'rejected', 4951788894814, '{"id":"01a2ac690a462345dc17ac84bbf04eaa","key":"5f901a7710f02743e0805bc63652d3ad","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"rejected","created_ms":1798188894791,"expires_ms":4951788894814,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"rejected\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000,"decided_ms":1798188894814,"approver":"user:owner","reason":"Not today"}');
INSERT INTO public.approvals VALUES ('01a2ac690a4c5dec2acba09126226f0d', '02e59f20d3d3d27601c5502c3402652e', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'used', 4951788894808, '{"id":"01a2ac690a4c5dec2acba09126226f0d","key":"02e59f20d3d3d27601c5502c3402652e","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"used","created_ms":1798188894796,"expires_ms":4951788894808,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"used\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000,"decided_ms":1798188894808,"approver":"user:owner"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 1, 1798188894735, 337, 'b516b12956b32d10da67822a223a14803ae1c53ff9c5bf74c6a1b35dabb77fa0', '{"seq":1,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.735Z","prev":"0000000000000000000000000000000000000000000000000000000000000000","kind":"snapshot_accepted","id":"01a2ac690a0f32eb919e50f7b453ad84","fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"revision":"abc123"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 2, 1798188894770, 1268, 'f42dd4dc85ff7760ea5dd6ddb04af247a7539271f7d859e407ef65796a263077', '{"seq":2,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.770Z","prev":"b516b12956b32d10da67822a223a14803ae1c53ff9c5bf74c6a1b35dabb77fa0","kind":"decision","id":"01a2ac690a32610737f0177168994723","outcome":"READY","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"refund","version":"2.0.0","rule_id":"refunds","arguments":{"amount":60.5,"card":"[masked]","order":"A1"},"masked":["/card"],"facts":{},"input_digest":"hmac-sha256:d8725f4d825162370f883b52fc6238cc4ce76c8bae79f83b7912b1a9ce6abb95","definition_digest":"sha256:3553cd32ac854ac6efc73f3b20d17e29ba4444c57609cd9c80500c6bf16530e2","action_digest":"hmac-sha256:e82818e90717338b82a874d784bd05dc076583b66c50ef7b52b307c81da85341","rules":[{"id":"refunds","then":"allow","matched":true}],"call_id":"refund-1"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 3, 1798188894779, 2297, '25fe7e45fdd677965e545612e6ccf3d076dc303fd96bb69bbabfd3ab2645310d', '{"seq":3,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.779Z","prev":"f42dd4dc85ff7760ea5dd6ddb04af247a7539271f7d859e407ef65796a263077","kind":"decision","id":"01a2ac690a3bdc6abdbad93605ef7712","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"pending"},"facts":{},"input_digest":"sha256:099b1f46fbf66982fdbe027012226844eee9cff587417dc183efe020eced146d","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:6c5eba2f8dab55f7eee063e00d16db48fc309386fecbc227a4b37655022a9865","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"a10b9c514eb04860-000000000000","approval_id":"01a2ac690a3bdc6abdbad93605ef7712"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 4, 1798188894786, 3327, 'a7155295369c047183f0ae850ae52068f343a7b681672e7873ca31db90a6da23', '{"seq":4,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.786Z","prev":"25fe7e45fdd677965e545612e6ccf3d076dc303fd96bb69bbabfd3ab2645310d","kind":"decision","id":"01a2ac690a41a30d70606cad3780bfeb","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"approved"},"facts":{},"input_digest":"sha256:092c4049c3a7457cd7d4a3aee3ba4d9b3f9b864030962bdebdcd5fa4e024e984","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:e3d7eac037d5de99cd96fc63359cc91d9da875c392a8488a4263f3e4e24fc1e4","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"a10b9c514eb04860-000000000001","approval_id":"01a2ac690a41a30d70606cad3780bfeb"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 5, 1798188894791, 4357, '46611a0f4351a5c705015d5ece72782cc2a0a003ebaf57b41f029e0903a9ee5f', '{"seq":5,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.791Z","prev":"a7155295369c047183f0ae850ae52068f343a7b681672e7873ca31db90a6da23","kind":"decision","id":"01a2ac690a462345dc17ac84bbf04eaa","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"rejected"},"facts":{},"input_digest":"sha256:59c130a58f2bc7801de516852089da32f9b0eefbd7faf996ce750ab6a584e1c0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:22e08cb8d882cd706d1fb408cabc39307166921a74c17644a82503fc76f37fac","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"a10b9c514eb04860-000000000002","approval_id":"01a2ac690a462345dc17ac84bbf04eaa"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 6, 1798188894796, 5383, 'b7d223fd90cc7cbaac512ce8153044073b35b8bb27d31239056166d83f288e06', '{"seq":6,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.796Z","prev":"46611a0f4351a5c705015d5ece72782cc2a0a003ebaf57b41f029e0903a9ee5f","kind":"decision","id":"01a2ac690a4c5dec2acba09126226f0d","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"used"},"facts":{},"input_digest":"sha256:cc9986a5818ef30aedc39b8e035b2b269e724df71d143061e84eceec15ae2fe6","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:84017fe5938905318e405c49b345d8910fd685c578ffbe34cf9cf2c76881e3ad","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"a10b9c514eb04860-000000000003","approval_id":"01a2ac690a4c5dec2acba09126226f0d"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 7, 1798188894803, 5794, '102d55358fb47908f71e81f14c5bce1d715a23ef1bd8eab2d05bd259c4d1a4e6', '{"seq":7,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.803Z","prev":"b7d223fd90cc7cbaac512ce8153044073b35b8bb27d31239056166d83f288e06","kind":"approval","id":"01a2ac690a5306802710339c52b52f51","approval_id":"01a2ac690a41a30d70606cad3780bfeb","state":"approved","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"tool":"deploy","approver":"user:owner","pinned":false}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 8, 1798188894808, 6205, '77d8aae11aed40f976e6c3eb9b40212a66de8b2538ccf8608c82bfb21155f579', '{"seq":8,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.808Z","prev":"102d55358fb47908f71e81f14c5bce1d715a23ef1bd8eab2d05bd259c4d1a4e6","kind":"approval","id":"01a2ac690a58646b17af328ac2bbc545","approval_id":"01a2ac690a4c5dec2acba09126226f0d","state":"approved","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"tool":"deploy","approver":"user:owner","pinned":false}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 9, 1798188894814, 6637, '483235ce0e215b584eb94188f03f8c9ea2c32203c9f40ec18ff86bbc5ed3bf03', '{"seq":9,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.814Z","prev":"77d8aae11aed40f976e6c3eb9b40212a66de8b2538ccf8608c82bfb21155f579","kind":"approval","id":"01a2ac690a5ec9ddf372c3217ce8f508","approval_id":"01a2ac690a462345dc17ac84bbf04eaa","state":"rejected","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"tool":"deploy","approver":"user:owner","pinned":false,"reason":"Not today"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 10, 1798188894818, 7599, '9ee875cd05f65bae3b846b5d71f65826560d1bc929fece2ed682f664c2eb4cfc', '{"seq":10,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.818Z","prev":"483235ce0e215b584eb94188f03f8c9ea2c32203c9f40ec18ff86bbc5ed3bf03","kind":"decision","id":"01a2ac690a621639d31497dac8a7cde6","outcome":"READY","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","rule_id":"deploys","arguments":{"to":"used"},"facts":{},"input_digest":"sha256:cc9986a5818ef30aedc39b8e035b2b269e724df71d143061e84eceec15ae2fe6","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:84017fe5938905318e405c49b345d8910fd685c578ffbe34cf9cf2c76881e3ad","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"a10b9c514eb04860-000000000004","approval_id":"01a2ac690a4c5dec2acba09126226f0d","approver":"user:owner"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 11, 1798188894824, 8613, '9b8af1d54e115d39027d858d580f8d4528eb1fb34b6aa7dbf223aa1c52f13362', '{"seq":11,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.824Z","prev":"9ee875cd05f65bae3b846b5d71f65826560d1bc929fece2ed682f664c2eb4cfc","kind":"decision","id":"01a2ac690a68312fd7742589e7110fbc","outcome":"DENIED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"read_file","version":"1.0.0","reason":"RULE","rule_id":"workspace","message":"Stay in the workspace.","arguments":{"path":"../key"},"facts":{},"input_digest":"sha256:d61d677d823467ba555bd4d6579f9787450a0efe81c94a633a8f3a98ef77f836","definition_digest":"sha256:22cb15acc4e1d27b4e2ef6fbc17a149cbbc37ac3b1742e672b8a2ea0b11cb1c7","action_digest":"sha256:e1cf48b065ad8374fd006a4a2da5104f0ff074bf0b9e1b6a75cf78bdef87642e","rules":[{"id":"on-trial","then":"deny","matched":true,"shadow":true},{"id":"workspace","then":"deny","matched":true}],"call_id":"a10b9c514eb04860-000000000005"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 12, 1798188894831, 9414, '577518eaf5e8d1542e2e52d7fdfa8875e3ed3c1209f18c3ab250b35287798c85', '{"seq":12,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.831Z","prev":"9b8af1d54e115d39027d858d580f8d4528eb1fb34b6aa7dbf223aa1c52f13362","kind":"decision","id":"01a2ac690a6e4466b583164be46d467f","outcome":"READY","caller":{"project":"shop","subject":"agent:clerk","session":"web","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"fetch","version":"1.0.0","arguments":{},"facts":{},"input_digest":"sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","definition_digest":"sha256:e4646e5b6b5615a5dfd590a0928df2d26b26b215e1b2c15d981f1bab79da8393","action_digest":"sha256:a295771631f3a47c5c2a7aebc6cc269d1210ccbd5aa81f9c5beb6aed0941cb51","call_id":"1d40f9a01fbdbd2d-000000000000"}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 13, 1798188894835, 9831, '12804d60670bb4bcb931258abd48bf341145c29f830d16eba0d3d1a336547a2c', '{"seq":13,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.835Z","prev":"577518eaf5e8d1542e2e52d7fdfa8875e3ed3c1209f18c3ab250b35287798c85","kind":"completion","id":"01a2ac690a7388ab7c112231a3feddd0","decision_id":"01a2ac690a6e4466b583164be46d467f","caller":{"project":"shop","subject":"agent:clerk","session":"web","cwd":"/srv/app"},"tool":"fetch","attempt":1,"retry":false,"original_bytes":6,"truncated":false}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 14, 1798188894840, 10143, '6a2cf185aa9e87f63df50a035e3f252a4458527292f4788059474bab564ea204', '{"seq":14,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.840Z","prev":"12804d60670bb4bcb931258abd48bf341145c29f830d16eba0d3d1a336547a2c","kind":"session_closed","id":"01a2ac690a7817abdb3f6b72f6e92ebc","caller":{"project":"shop","subject":"agent:clerk","session":"closed","cwd":"/srv/app"},"pinned":false}');
INSERT INTO public.audit VALUES ('32be68a8683e9bc7', 15, 1798188894846, 10455, '5fafe6604a84361960785a9bf055077a8543ede8cddccbc6d3d8b6952a1a227c', '{"seq":15,"chain":"32be68a8683e9bc7","time":"2026-12-25T08:54:54.846Z","prev":"6a2cf185aa9e87f63df50a035e3f252a4458527292f4788059474bab564ea204","kind":"suspended","id":"01a2ac690a7e08092e4a967a9e0d8020","actor":"user:owner","pinned":false,"target":{"project":"shop","subject":"agent:clerk","session":"stopped"}}');
INSERT INTO public.calls VALUES ('01a2ac690a32610737f0177168994723', '2390444d78c7b92ae67ff048b9d62274"refund-1"', 4951788924770, '{"id":"01a2ac690a32610737f0177168994723","key":"2390444d78c7b92ae67ff048b9d62274\"refund-1\"","session_key":"2390444d78c7b92ae67ff048b9d62274","binding":"hmac-sha256:e82818e90717338b82a874d784bd05dc076583b66c50ef7b52b307c81da85341","expires_ms":4951788924770,"history":{},"record":["32be68a8683e9bc7",2],"sealed":"QC+/KQb/JHWfu9Cn8EsSRIQ3Z4vZ+eD+xlcKcohn9QA5uE9j5Ke5JLoX7usW0/rU5EgNLrpE4q6Emx/mFiCbnLh3GY3aQg=="}');
INSERT INTO public.calls VALUES ('01a2ac690a621639d31497dac8a7cde6', '2390444d78c7b92ae67ff048b9d62274"a10b9c514eb04860-000000000004"', 4951788954818, '{"id":"01a2ac690a621639d31497dac8a7cde6","key":"2390444d78c7b92ae67ff048b9d62274\"a10b9c514eb04860-000000000004\"","session_key":"2390444d78c7b92ae67ff048b9d62274","binding":"sha256:84017fe5938905318e405c49b345d8910fd685c578ffbe34cf9cf2c76881e3ad","expires_ms":4951788954818,"history":{},"approval_id":"01a2ac690a4c5dec2acba09126226f0d","approver":"user:owner","record":["32be68a8683e9bc7",10]}');
INSERT INTO public.calls VALUES ('01a2ac690a6e4466b583164be46d467f', NULL, 4951788954831, '{"id":"01a2ac690a6e4466b583164be46d467f","key":"","session_key":"ef65ea1ae7cfc9ecdf86d213ad4bcb2a","binding":"sha256:a295771631f3a47c5c2a7aebc6cc269d1210ccbd5aa81f9c5beb6aed0941cb51","expires_ms":4951788954831,"history":{},"status":"done","attempts":1,"record":["32be68a8683e9bc7",12]}');
INSERT INTO public.meta VALUES ('secret', 'a5c26d02383110bd07406712401299cd183636cbd0b735e2f228042a754e68bd');
INSERT INTO public.meta VALUES ('version', '1');
INSERT INTO public.sessions VALUES ('ef65ea1ae7cfc9ecdf86d213ad4bcb2a', 4983324894835, '{"history":{"labels":["untrusted"],"completed":["fetch"]},"expires_ms":4983324894835}');
INSERT INTO public.sessions VALUES ('aa1bf3f656c9ea73fcd11b99efd80f99', NULL, '{"history":{},"closed":true}');
INSERT INTO public.spends VALUES ('f3a1ae0420dd96b7e56600331c243ba9', 1798188894770, 1, '60.5', '60.5', 4951788894770);
INSERT INTO public.suspensions VALUES ('bf865023e392e32c648b6a1c66d85c04', '{"project":"shop","subject":"agent:clerk","session":"stopped","actor":"user:owner","created_ms":1798188894846}');
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (chain, seq);
ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.meta
    ADD CONSTRAINT meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.sidecars
    ADD CONSTRAINT sidecars_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spends
    ADD CONSTRAINT spends_pkey PRIMARY KEY (key, at_ms, n);
ALTER TABLE ONLY public.suspensions
    ADD CONSTRAINT suspensions_pkey PRIMARY KEY (key);
CREATE INDEX approvals_by_expiry ON public.approvals USING btree (state, expires_ms);
CREATE INDEX approvals_by_key ON public.approvals USING btree (key, state);
CREATE INDEX approvals_by_session ON public.approvals USING btree (session_key, state);
CREATE INDEX calls_by_key ON public.calls USING btree (key) WHERE (key IS NOT NULL);
CREATE INDEX sessions_by_expiry ON public.sessions USING btree (expires_ms) WHERE (expires_ms IS NOT NULL);
CREATE INDEX spends_by_expiry ON public.spends USING btree (expires_ms);
