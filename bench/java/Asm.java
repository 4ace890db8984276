import java.util.*;
import org.objectweb.asm.*;
import org.objectweb.asm.tree.*;
import org.objectweb.asm.tree.analysis.*;

/** Writes a class with ASM, reads it back as a tree, and verifies its methods by data flow. */
public class Asm implements Opcodes {
    static void statements(MethodVisitor code, Random random, int depth) {
        for (int left = 1 + random.nextInt(5); left > 0; left--) {
            code.visitVarInsn(ILOAD, random.nextInt(4));
            if (depth > 0 && random.nextBoolean()) {
                Label end = new Label();
                code.visitJumpInsn(IFEQ + random.nextInt(6), end);
                statements(code, random, depth - 1);
                code.visitLabel(end);
            } else {
                code.visitLdcInsn(random.nextInt(1000));
                if (random.nextBoolean()) code.visitInsn(IADD);
                else code.visitMethodInsn(INVOKESTATIC, "Other", "f" + random.nextInt(50), "(II)I", false);
                code.visitVarInsn(ISTORE, random.nextInt(4));
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Harness.serve(() -> {
            Random random = new Random(1);
            ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_FRAMES);
            writer.visit(V17, ACC_PUBLIC, "Made", null, "java/lang/Object", null);
            for (int index = 0; index < 100; index++) {
                MethodVisitor code = writer.visitMethod(ACC_STATIC, "m" + index, "(IIII)I", null, null);
                statements(code, random, 4);
                code.visitVarInsn(ILOAD, 0);
                code.visitInsn(IRETURN);
                code.visitMaxs(0, 0);
            }
            byte[] bytes = writer.toByteArray();
            ClassNode tree = new ClassNode();
            new ClassReader(bytes).accept(tree, 0);
            long checksum = Arrays.hashCode(bytes);
            try {
                for (MethodNode method : tree.methods) checksum += new Analyzer<>(new BasicVerifier()).analyze(tree.name, method).length;
            } catch (AnalyzerException e) {
                throw new AssertionError(e);
            }
            return checksum;
        });
    }
}
