// Numbers that nobody can guess from earlier ones. BMv2's random() won't do: its seed is fixed.
// Each is SipHash-1-3 (Aumasson and Bernstein) of a count, under a key from the controller.

register<bit<56>>(1) draws;

#define ROTATED(word, by) ((word) << by | (word) >> 64 - by)

// p4c copies a value into each of its uses unless an action or its own old value makes it. Here that would never end.
control Draw(out bit<64> drawn) {
    bit<64> block;
    bit<64> v0;
    bit<64> v1;
    bit<64> v2;
    bit<64> v3;

    action begin() {
        settings_bits_t setting;
        bit<56> count;
        settings.read(setting, 0);
        draws.read(count, 0);
        draws.write(0, count + 1);
        block = 8w7 ++ count;
        v0 = (bit<64>) settings_draw_key(setting) ^ 0x736f6d6570736575;
        v1 = (bit<64>) (settings_draw_key(setting) >> 64) ^ 0x646f72616e646f6d;
        v2 = (bit<64>) settings_draw_key(setting) ^ 0x6c7967656e657261;
        v3 = (bit<64>) (settings_draw_key(setting) >> 64) ^ 0x7465646279746573 ^ block;
    }

    action round() {
        v0 = v0 + v1;
        v1 = ROTATED(v1, 13) ^ v0;
        v2 = v2 + v3;
        v3 = ROTATED(v3, 16) ^ v2;
        v0 = ROTATED(v0, 32) + v3;
        v3 = ROTATED(v3, 21) ^ v0;
        v2 = v2 + v1;
        v1 = ROTATED(v1, 17) ^ v2;
        v2 = ROTATED(v2, 32);
    }

    action end() {
        drawn = v0 ^ v1 ^ v2 ^ v3;
    }

    apply {
        begin();
        round();
        v0 = v0 ^ block;
        v2 = v2 ^ 0xff;
        round();
        round();
        round();
        end();
    }
}
