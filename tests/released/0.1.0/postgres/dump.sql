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
INSERT INTO public.approvals VALUES ('01a2ac1fdf551fedb76a58b36ef26504', 'bc78b4f18c5cb6dd5aa2ffa6cc26655e', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'pending', 4951784099675, '{"id":"01a2ac1fdf551fedb76a58b36ef26504","key":"bc78b4f18c5cb6dd5aa2ffa6cc26655e","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"pending","created_ms":1798184099675,"expires_ms":4951784099675,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"pending\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000}');
INSERT INTO public.approvals VALUES ('01a2ac1fdf8c53fdb6942a985055c8a1', 'fbdb4ae43ecac1a11b9dedbd2b8b3844', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'approved', 4951784099805, '{"id":"01a2ac1fdf8c53fdb6942a985055c8a1","key":"fbdb4ae43ecac1a11b9dedbd2b8b3844","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"approved","created_ms":1798184099727,"expires_ms":4951784099805,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"approved\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000,"decided_ms":1798184099805,"approver":"user:owner"}');
INSERT INTO public.approvals VALUES ('01a2ac1fdf9f53e26148c7b1a64e0942', '5f901a7710f02743e0805bc63652d3ad', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'rejected', 4951784099858, '{"id":"01a2ac1fdf9f53e26148c7b1a64e0942","key":"5f901a7710f02743e0805bc63652d3ad","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"rejected","created_ms":1798184099745,"expires_ms":4951784099858,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"rejected\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000,"decided_ms":1798184099858,"approver":"user:owner","reason":"Not today"}');
INSERT INTO public.approvals VALUES ('01a2ac1fdfb4b6d491ded55b7ea3d5bf', '02e59f20d3d3d27601c5502c3402652e', '2390444d78c7b92ae67ff048b9d62274', 'shop', 'used', 4951784099829, '{"id":"01a2ac1fdfb4b6d491ded55b7ea3d5bf","key":"02e59f20d3d3d27601c5502c3402652e","session_key":"2390444d78c7b92ae67ff048b9d62274","askers":["sha256:91967fb259c461773f320a67f6f1954a9a162663874a0182b46bda6a1739ddb7"],"state":"used","created_ms":1798184099765,"expires_ms":4951784099829,"caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"tool":"deploy","version":"1.0.0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","effect":"execute","risk":"low","arguments":"{\"to\":\"used\"}","masked":[],"facts":"{}","message":"The rule deploys asks for approval of this call.","rule_ids":["deploys"],"granted_lifetime_ms":3153600000000,"decided_ms":1798184099829,"approver":"user:owner"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 1, 1798184099482, 337, 'ddd27f010290826dcb3626bf10c0263443a38f1c8b9efea5794ba4908cf995e8', '{"seq":1,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.482Z","prev":"0000000000000000000000000000000000000000000000000000000000000000","kind":"snapshot_accepted","id":"01a2ac1fde9aa35d675da63e03aaaf58","fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"revision":"abc123"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 2, 1798184099642, 1268, 'afcc01634050762ff5478ffcc58693bbc4b736522f16d8840a9282a91e54a275', '{"seq":2,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.642Z","prev":"ddd27f010290826dcb3626bf10c0263443a38f1c8b9efea5794ba4908cf995e8","kind":"decision","id":"01a2ac1fdf37ca421316ff59b3a766aa","outcome":"READY","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"refund","version":"2.0.0","rule_id":"refunds","arguments":{"amount":60.5,"card":"[masked]","order":"A1"},"masked":["/card"],"facts":{},"input_digest":"hmac-sha256:ee55cf598b9a99b89745a9967f9d14e4bf5a40da4ecf707b094aea794717f17d","definition_digest":"sha256:3553cd32ac854ac6efc73f3b20d17e29ba4444c57609cd9c80500c6bf16530e2","action_digest":"hmac-sha256:bf6b2d81ca87572a182c6aef5b8086564064448797083e3704b57e6220e3254b","rules":[{"id":"refunds","then":"allow","matched":true}],"call_id":"refund-1"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 3, 1798184099675, 2297, '259cac0dffa3ddd0ca64b4f19b811c116f9753c1a8c4cad2ab55d4b2285bf86d', '{"seq":3,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.675Z","prev":"afcc01634050762ff5478ffcc58693bbc4b736522f16d8840a9282a91e54a275","kind":"decision","id":"01a2ac1fdf551fedb76a58b36ef26504","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"pending"},"facts":{},"input_digest":"sha256:099b1f46fbf66982fdbe027012226844eee9cff587417dc183efe020eced146d","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:6c5eba2f8dab55f7eee063e00d16db48fc309386fecbc227a4b37655022a9865","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"0001e6cb65f40de5-000000000000","approval_id":"01a2ac1fdf551fedb76a58b36ef26504"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 4, 1798184099727, 3327, 'd3abf58575073aa5401cd184e34aa56fedd233c732660313674cc319ec9400c7', '{"seq":4,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.727Z","prev":"259cac0dffa3ddd0ca64b4f19b811c116f9753c1a8c4cad2ab55d4b2285bf86d","kind":"decision","id":"01a2ac1fdf8c53fdb6942a985055c8a1","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"approved"},"facts":{},"input_digest":"sha256:092c4049c3a7457cd7d4a3aee3ba4d9b3f9b864030962bdebdcd5fa4e024e984","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:e3d7eac037d5de99cd96fc63359cc91d9da875c392a8488a4263f3e4e24fc1e4","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"0001e6cb65f40de5-000000000001","approval_id":"01a2ac1fdf8c53fdb6942a985055c8a1"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 5, 1798184099745, 4357, '0a6cafee6c729c83f8834677a88a4853bd40dda6061443099c58f9b3bd3857e6', '{"seq":5,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.745Z","prev":"d3abf58575073aa5401cd184e34aa56fedd233c732660313674cc319ec9400c7","kind":"decision","id":"01a2ac1fdf9f53e26148c7b1a64e0942","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"rejected"},"facts":{},"input_digest":"sha256:59c130a58f2bc7801de516852089da32f9b0eefbd7faf996ce750ab6a584e1c0","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:22e08cb8d882cd706d1fb408cabc39307166921a74c17644a82503fc76f37fac","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"0001e6cb65f40de5-000000000002","approval_id":"01a2ac1fdf9f53e26148c7b1a64e0942"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 6, 1798184099765, 5383, 'a1d85a6b7ccb92ddbc7d6888fc85c3cc90e57e3abce33e4b28f7484630e65478', '{"seq":6,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.765Z","prev":"0a6cafee6c729c83f8834677a88a4853bd40dda6061443099c58f9b3bd3857e6","kind":"decision","id":"01a2ac1fdfb4b6d491ded55b7ea3d5bf","outcome":"APPROVAL_REQUIRED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","reason":"RULE","rule_id":"deploys","message":"The rule deploys asks for approval of this call.","arguments":{"to":"used"},"facts":{},"input_digest":"sha256:cc9986a5818ef30aedc39b8e035b2b269e724df71d143061e84eceec15ae2fe6","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:84017fe5938905318e405c49b345d8910fd685c578ffbe34cf9cf2c76881e3ad","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"0001e6cb65f40de5-000000000003","approval_id":"01a2ac1fdfb4b6d491ded55b7ea3d5bf"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 7, 1798184099805, 5794, '02c1fce7a70d17b9250ecf2f6af9bbbfa0d7163c3aad32d29e98d18791242faf', '{"seq":7,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.805Z","prev":"a1d85a6b7ccb92ddbc7d6888fc85c3cc90e57e3abce33e4b28f7484630e65478","kind":"approval","id":"01a2ac1fdfdd516069cb62934b5c3a13","approval_id":"01a2ac1fdf8c53fdb6942a985055c8a1","state":"approved","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"tool":"deploy","approver":"user:owner","pinned":false}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 8, 1798184099829, 6205, 'ed792a389091ddf001e0afb127bcfb10351246689c8000c3e464c0432e980dca', '{"seq":8,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.829Z","prev":"02c1fce7a70d17b9250ecf2f6af9bbbfa0d7163c3aad32d29e98d18791242faf","kind":"approval","id":"01a2ac1fdff51a4b726e1698c1c8a45a","approval_id":"01a2ac1fdfb4b6d491ded55b7ea3d5bf","state":"approved","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"tool":"deploy","approver":"user:owner","pinned":false}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 9, 1798184099858, 6637, '61d3b546efc90dc231882301e3e9f4ef78fbf980ca1aa18769e360d26b7c867a', '{"seq":9,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.858Z","prev":"ed792a389091ddf001e0afb127bcfb10351246689c8000c3e464c0432e980dca","kind":"approval","id":"01a2ac1fe012fdb3de28e902104ab4da","approval_id":"01a2ac1fdf9f53e26148c7b1a64e0942","state":"rejected","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"tool":"deploy","approver":"user:owner","pinned":false,"reason":"Not today"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 10, 1798184099878, 7599, 'df1f23b60e8ed7e4f79d89f88c1c145f885be3f2429a95100a49472cf5f5913a', '{"seq":10,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.878Z","prev":"61d3b546efc90dc231882301e3e9f4ef78fbf980ca1aa18769e360d26b7c867a","kind":"decision","id":"01a2ac1fe02549a389c322f17f4c5992","outcome":"READY","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"deploy","version":"1.0.0","rule_id":"deploys","arguments":{"to":"used"},"facts":{},"input_digest":"sha256:cc9986a5818ef30aedc39b8e035b2b269e724df71d143061e84eceec15ae2fe6","definition_digest":"sha256:01aefe96a945d1b598b2f304ade85ebea339d7c67cc0118212284786dafdbaea","action_digest":"sha256:84017fe5938905318e405c49b345d8910fd685c578ffbe34cf9cf2c76881e3ad","rules":[{"id":"deploys","then":"ask","matched":true}],"call_id":"0001e6cb65f40de5-000000000004","approval_id":"01a2ac1fdfb4b6d491ded55b7ea3d5bf","approver":"user:owner"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 11, 1798184099899, 8613, '72f766d6b6858612e16297ce60584054a709c3b63d1e09b405d9b502b353af90', '{"seq":11,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.899Z","prev":"df1f23b60e8ed7e4f79d89f88c1c145f885be3f2429a95100a49472cf5f5913a","kind":"decision","id":"01a2ac1fe03970b23658956954a6d4e6","outcome":"DENIED","caller":{"project":"shop","subject":"agent:clerk","session":"main","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"read_file","version":"1.0.0","reason":"RULE","rule_id":"workspace","message":"Stay in the workspace.","arguments":{"path":"../key"},"facts":{},"input_digest":"sha256:d61d677d823467ba555bd4d6579f9787450a0efe81c94a633a8f3a98ef77f836","definition_digest":"sha256:22cb15acc4e1d27b4e2ef6fbc17a149cbbc37ac3b1742e672b8a2ea0b11cb1c7","action_digest":"sha256:e1cf48b065ad8374fd006a4a2da5104f0ff074bf0b9e1b6a75cf78bdef87642e","rules":[{"id":"on-trial","then":"deny","matched":true,"shadow":true},{"id":"workspace","then":"deny","matched":true}],"call_id":"0001e6cb65f40de5-000000000005"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 12, 1798184099936, 9414, '5ebc744c3a28a72e825db96b4d8942801c7af6512edcfe7b3335b0bb7798732b', '{"seq":12,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.936Z","prev":"72f766d6b6858612e16297ce60584054a709c3b63d1e09b405d9b502b353af90","kind":"decision","id":"01a2ac1fe05dc9163335fc429c347996","outcome":"READY","caller":{"project":"shop","subject":"agent:clerk","session":"web","cwd":"/srv/app"},"pinned":false,"fence":{"sequence":7,"digest":"sha256:d619b7443b17b98471e00b3959bd8596698717d7ea0df775f7b1ebfebd6ad603"},"tool":"fetch","version":"1.0.0","arguments":{},"facts":{},"input_digest":"sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","definition_digest":"sha256:e4646e5b6b5615a5dfd590a0928df2d26b26b215e1b2c15d981f1bab79da8393","action_digest":"sha256:a295771631f3a47c5c2a7aebc6cc269d1210ccbd5aa81f9c5beb6aed0941cb51","call_id":"6722246bdeabcf6c-000000000000"}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 13, 1798184099957, 9831, 'b4a33138b7e233c75039cfc51a322b53f88e9bf351ecd13ca8a87fea4b0549b8', '{"seq":13,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.957Z","prev":"5ebc744c3a28a72e825db96b4d8942801c7af6512edcfe7b3335b0bb7798732b","kind":"completion","id":"01a2ac1fe0754f5f37ea139f59ad046b","decision_id":"01a2ac1fe05dc9163335fc429c347996","caller":{"project":"shop","subject":"agent:clerk","session":"web","cwd":"/srv/app"},"tool":"fetch","attempt":1,"retry":false,"original_bytes":6,"truncated":false}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 14, 1798184099989, 10143, 'c62050ff7029c2006fb7512dbb23a243f4ed88d60a1f548ede32cdfdb5f7454c', '{"seq":14,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:34:59.989Z","prev":"b4a33138b7e233c75039cfc51a322b53f88e9bf351ecd13ca8a87fea4b0549b8","kind":"session_closed","id":"01a2ac1fe095feb402ca265fe41bc6b9","caller":{"project":"shop","subject":"agent:clerk","session":"closed","cwd":"/srv/app"},"pinned":false}');
INSERT INTO public.audit VALUES ('2d3cedf90945f9eb', 15, 1798184100011, 10455, 'e2453d7af7eef01637dca3b5e81f82dac6cf715f6fbba9e98e8daf2917ae13f6', '{"seq":15,"chain":"2d3cedf90945f9eb","time":"2026-12-25T07:35:00.011Z","prev":"c62050ff7029c2006fb7512dbb23a243f4ed88d60a1f548ede32cdfdb5f7454c","kind":"suspended","id":"01a2ac1fe0ab936ef1f084ab38c3b8c5","actor":"user:owner","pinned":false,"target":{"project":"shop","subject":"agent:clerk","session":"stopped"}}');
INSERT INTO public.calls VALUES ('01a2ac1fdf37ca421316ff59b3a766aa', '2390444d78c7b92ae67ff048b9d62274"refund-1"', 4951784129642, '{"id":"01a2ac1fdf37ca421316ff59b3a766aa","key":"2390444d78c7b92ae67ff048b9d62274\"refund-1\"","session_key":"2390444d78c7b92ae67ff048b9d62274","binding":"hmac-sha256:bf6b2d81ca87572a182c6aef5b8086564064448797083e3704b57e6220e3254b","expires_ms":4951784129642,"history":{},"record":["2d3cedf90945f9eb",2],"sealed":"lXsLXPj5p1QH1rPs2OOZ0xETmAfAiuzAxjECN+YjSX7NN0YzPFVen61ZjvnuRSkQ5N4aAdwD985sEGYyvaMzTpaAUJNtOQ=="}');
INSERT INTO public.calls VALUES ('01a2ac1fe02549a389c322f17f4c5992', '2390444d78c7b92ae67ff048b9d62274"0001e6cb65f40de5-000000000004"', 4951784159878, '{"id":"01a2ac1fe02549a389c322f17f4c5992","key":"2390444d78c7b92ae67ff048b9d62274\"0001e6cb65f40de5-000000000004\"","session_key":"2390444d78c7b92ae67ff048b9d62274","binding":"sha256:84017fe5938905318e405c49b345d8910fd685c578ffbe34cf9cf2c76881e3ad","expires_ms":4951784159878,"history":{},"approval_id":"01a2ac1fdfb4b6d491ded55b7ea3d5bf","approver":"user:owner","record":["2d3cedf90945f9eb",10]}');
INSERT INTO public.calls VALUES ('01a2ac1fe05dc9163335fc429c347996', NULL, 4951784159936, '{"id":"01a2ac1fe05dc9163335fc429c347996","key":"","session_key":"ef65ea1ae7cfc9ecdf86d213ad4bcb2a","binding":"sha256:a295771631f3a47c5c2a7aebc6cc269d1210ccbd5aa81f9c5beb6aed0941cb51","expires_ms":4951784159936,"history":{},"status":"done","attempts":1,"record":["2d3cedf90945f9eb",12]}');
INSERT INTO public.meta VALUES ('secret', '55c9fea4c18fa64f6e1f5ac492f9dbbd9df9958028e110fe4934b89fbc9077f4');
INSERT INTO public.meta VALUES ('version', '1');
INSERT INTO public.sessions VALUES ('ef65ea1ae7cfc9ecdf86d213ad4bcb2a', 4983320099957, '{"history":{"labels":["untrusted"],"completed":["fetch"]},"expires_ms":4983320099957}');
INSERT INTO public.sessions VALUES ('aa1bf3f656c9ea73fcd11b99efd80f99', NULL, '{"history":{},"closed":true}');
INSERT INTO public.spends VALUES ('67fe271a527f12b94c98aaebf878b4d0', 1798184099642, 1, '60.5', '60.5', 4951784099642);
INSERT INTO public.suspensions VALUES ('bf865023e392e32c648b6a1c66d85c04', '{"project":"shop","subject":"agent:clerk","session":"stopped","actor":"user:owner","created_ms":1798184100011}');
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
